import json
import mmap
import os
import random
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import pexpect
import pytest

from tests.world import eventually


def picture(root, skip=("__pycache__",)):
    """Every path with its mode and its bytes."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in skip]
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = mode, content
    return found


def last_id(world):
    return world.entries("outcome")[-1]["id"]


def approved(world, command):
    world.owner("approve", world.refused(command))
    world.sh(command)


def random_operation(chance, root):
    existing = sorted(picture(root, skip=(".git",))) or ["none"]
    folders = [".", *(path for path in existing if (root / path).is_dir() and not (root / path).is_symlink())]
    old = shlex.quote("./" + chance.choice(existing))
    new = shlex.quote(chance.choice(folders) + "/" + chance.choice(["a", "b", "c d", "é", "-x", "line\nbreak"]))
    return chance.choice(
        [
            f"echo {chance.random()} > {new}",
            f"printf 'a\\r\\n\\0b' >> {old}",
            f"head -c {chance.choice([0, 9, 1 << 20, 2_500_000])} /dev/urandom > {new}",
            f"rm -rf {old}",
            f"mkdir -p {new}/empty",
            f"mv {old} {new}",
            f"cp -a {old} {new}",
            f"ln -sfn nowhere/{chance.randrange(9)} {new}",
            f"mkfifo {new}.pipe; rm {new}.pipe",
            f"chmod {chance.choice(['700', '755', 'u+x', 'go-r', 'g+w'])} {old}",
            f"rm -rf {old} && mkdir {old} && echo in > {old}/file",
            f"rm -rf {old} && echo plain > {old}",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_undo_byte_for_byte(world, seed):
    chance = random.Random(seed)
    world.bare("rm .env; mkdir -p empty nested && git -C nested init -q" + "; rm -rf .git" * (seed == 2))
    world.opaque("")
    world.lock()
    area = world.project / "src"
    history = []
    for _ in range(10):
        steps = "\n".join(f"{{ {random_operation(chance, area)}; }} 2>/dev/null" for _ in range(4))
        world.write({"hidden.sh": f"cd src\n{steps}\ntouch ../turn-{len(history)}"})
        before = picture(world.project)
        world.sh("make -sf hidden.mk")
        history.append((last_id(world), before, picture(world.project)))
    final = history[-1][2]

    def same(expected):
        assert picture(world.project) | {"hidden.sh": 0} == expected | {"hidden.sh": 0}

    world.call("undo", cwd=str(world.project), id=None, since=history[0][0], apply=True)
    same(history[0][1])
    world.call("undo", cwd=str(world.project), id=None, since=None, apply=True)
    same(final)
    for command, before, _ in reversed(history):
        assert world.call("undo", cwd=str(world.project), id=command, since=None, apply=True)["left_alone"] == []
        same(before)


def test_the_whole_project_comes_back_with_its_history(locked):
    locked.bare("echo wip >> src/cart.py; mkdir void; ln -s src link; git init -q vendor/lib; chmod 600 README.md")
    before = picture(locked.project)
    approved(locked, "find . -mindepth 1 -delete")
    assert os.listdir(locked.project) == []
    locked.sentinel("undo", "--yes")
    assert picture(locked.project) == before
    locked.bare("git fsck --strict")
    assert locked.entries("undo")[0]["files_changed_count"] == len(before)


def test_a_commit_is_undone_though_git_has_looked_since(locked):
    locked.bare("echo wip >> src/cart.py")
    locked.sh("git commit -qam wip")
    locked.bare("touch README.md; git status")
    locked.sentinel("undo", "--yes")
    assert locked.bare("git log --format=%s; git status --short; git fsck").stdout.startswith("start\n M src/cart.py\n")


def test_a_repository_is_never_half_undone(locked):
    locked.sh("echo one > one; git add one; git commit -qm one")
    first = last_id(locked)
    locked.bare("git commit -q --allow-empty -m later")
    assert ".git is left whole" in locked.sentinel("undo", first, "--yes", status=1).stdout
    assert locked.bare("git fsck --strict && git log --format=%s").stdout == "later\none\nstart\n"


def test_undoes_that_command_alone_and_never_a_later_edit(locked):
    locked.sh("echo one >> README.md; echo one >> src/cart.py; mkdir new; touch new/made")
    first = last_id(locked)
    locked.sh("echo two >> src/pay.py")
    locked.bare("echo mine >> README.md; touch new/mine")
    told = locked.sentinel("undo", first, "--yes", status=1).stdout
    assert "README.md was changed afterwards" in told and "new holds files" in told
    assert (
        locked.bare("cat README.md src/*.py; ls new").stdout
        == "# shop\none\nmine\ntotal = 0\npaid = False\ntwo\nmine\n"
    )


def test_shows_first_and_asks(locked):
    locked.sh("rm README.md")
    locked.sh("ls; git status")
    assert "+ README.md" in locked.sentinel("undo", status=1).stdout
    terminal = locked.terminal("sentinel", "undo")
    terminal.expect("Undo this")
    assert not (locked.project / "README.md").exists()
    terminal.sendline("y")
    terminal.expect("Undone")
    terminal.expect(pexpect.EOF)
    assert (locked.project / "README.md").exists()


def test_since_a_time(locked):
    locked.sh("touch a")
    locked.sh("touch b")
    locked.sentinel("undo", "--since", "5m", "--yes")
    assert locked.bare("git status --short").stdout == ""


def test_never_follows_a_symlink_out(locked):
    locked.sh("rm src/pay.py")
    locked.bare("mv src elsewhere; ln -s ../papers src")
    locked.sentinel("undo", "--yes", status=1)
    assert os.listdir(locked.home / "papers") == ["thesis.txt"]


def test_says_what_it_cannot_take_back(locked):
    locked.bare("git init -q --bare ../remote.git; git remote add origin ../remote.git")
    approved(locked, "git push -q origin main; touch pushed")
    assert "changes remote state with git push" in locked.sentinel("undo", "--yes").stdout


def test_diff_shows_a_patch_but_no_secret(locked):
    locked.owner("allow", "secret", ".env")
    locked.sh("sed -i s/0/1/ src/cart.py; cp .env copy; cat copy >> .env; chmod +x README.md; cp /bin/ls .")
    shown = locked.sentinel("diff").stdout
    assert "-total = 0\n+total = 1\n" in shown
    assert all(text in shown for text in ("new mode 100755", "(binary", "(a secret", "2 created"))
    assert "made-up" not in shown + locked.sentinel("diff", "--json").stdout
    assert "total" not in locked.sentinel("diff", "--summary").stdout


def test_verdicts_count_only_on_what_is_held(world):
    world.write({"notes.txt": "mine\n", "large.bin": "x" * 200_000})
    world.write({world.config / "policy.toml": "checkpoints.largest_file_megabytes = 0.1\n"})
    world.owner("init")
    world.owner("policy", "accept")
    world.lock()
    assert world.check("rm notes.txt")["decision"] == "CONTAIN"
    assert world.check("rm large.bin")["rules"] == ["no-checkpoint"]
    assert "2 files, 200,005 bytes: large.bin, notes.txt" in world.check("git clean -f")["reasons"][0]


def test_what_gated_commands_made_may_be_swept_until_a_person_touches_it(locked):
    locked.bare("echo mine > notes.txt")
    locked.sh("mkdir try moved && echo x > try/a && echo K=1 > try/.env && mv notes.txt moved")
    locked.sentinel("daemon", "stop")
    assert locked.sh("cat try/.env").stdout == "K=1\n"
    assert locked.check("rm -r try")["decision"] == "CONTAIN"
    assert locked.check("rm -r moved")["rules"] == ["lose-work"]
    locked.bare("echo K=real > try/.env")
    assert (locked.check("rm -r try")["rules"], locked.check("cat try/.env")["rules"]) == (["lose-secret"], ["secret"])


def test_changes_that_inotify_misses_are_caught_before_a_deletion(locked):
    locked.write({"mapped": "before", "linked": "before"})
    os.link(locked.project / "linked", locked.home / "other-name")
    with open(locked.project / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        locked.sh("touch settle")
        memory[:] = b"after!"
        (locked.home / "other-name").write_text("after!")
        locked.sh("rm mapped linked")
    locked.sentinel("undo", "--yes")
    assert locked.bare("cat mapped linked").stdout == "after!after!"


def test_survives_overflow_and_a_restart(locked):
    os.kill(pid := locked.pid, 19)
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    for number in range(limit):
        os.utime(locked.project / ("README.md", ".gitignore")[number % 2])
    locked.bare("rm -r src; mkdir src; echo during overflow > src/new")
    os.kill(pid, 18)
    locked.sh("touch settle")
    locked.bare("echo watched again > src/newer")
    locked.opaque("rm src/new src/newer")
    locked.kill_daemon()
    locked.bare("echo while stopped > README.md")
    locked.opaque("rm README.md")
    locked.sentinel("undo", "--since", "5m", "--yes")
    assert locked.bare("cat README.md src/*").stdout == "while stopped\nduring overflow\nwatched again\n"


def test_survives_running_out_of_watches(world):
    """In a user namespace, whose limit is its own."""
    limited = "echo 3 > /proc/sys/user/max_inotify_watches && exec sentineld --detach >/dev/null"
    if world.run("unshare", "-Ur", "sh", "-c", ":", status=None).returncode or os.getuid():
        pytest.skip("needs root and user namespaces")
    subprocess.run(["unshare", "-Ur", "sh", "-c", limited], env=world.env, check=True)
    world.use_sandbox("none")
    world.lock("--no-sandbox")
    world.bare("echo unseen >> tests/test_cart.py; echo unseen >> src/cart.py; echo unseen > build/new")
    world.write(
        {"task.py": "import os\nfor name in ('tests/test_cart.py', 'src/cart.py', 'build/new'): os.unlink(name)"}
    )
    before = picture(world.project)
    world.sh("python3 task.py")
    world.sentinel("undo", "--yes")
    assert picture(world.project) == before


def test_an_undo_cut_short_by_a_crash_is_finished(locked):
    locked.write({f"many/{n // 100}/{n}": f"file {n}\n" for n in range(6000)})
    before = picture(locked.project)
    approved(locked, "rm -r many")
    pid, undo = (
        locked.pid,
        locked.start("sentinel", "undo", "--yes", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
    )
    while not (locked.project / "many/1/100").exists():
        assert undo.poll() is None
    os.kill(pid, 9)
    assert undo.wait() == 1
    assert picture(locked.project) != before
    locked.sentinel("daemon", "start")
    eventually(lambda: (locked.project / "many/9/999").exists() and picture(locked.project) == before)


def test_store_stays_under_its_cap_and_prunes_the_oldest(world):
    world.write({world.config / "policy.toml": "checkpoints.most_megabytes = 6\n"})
    world.owner("init")
    world.owner("policy", "accept")
    world.lock()
    commands = []
    for _ in range(12):
        world.sh("head -c 1000000 /dev/urandom > data; cp data twin")
        commands.append(last_id(world))
    store = world.state / "checkpoints.sqlite"
    assert json.loads(world.sentinel("status", "--json").stdout)["checkpoints"]["bytes"] < 6 << 20
    assert (store.stat().st_size < 6 << 20, store.stat().st_mode & 0o077) == (True, 0)
    assert "pruned" in world.sentinel("undo", commands[0], "--yes", status=1).stderr
    world.sentinel("undo", commands[-1], "--yes")


def test_the_floor_of_free_space_is_kept(world):
    free = shutil.disk_usage(world.root).free >> 20
    world.write({world.config / "policy.toml": f"checkpoints.least_free_megabytes = {free * 2}\n", "notes.txt": "mine"})
    world.owner("init")
    world.owner("policy", "accept")
    world.lock()
    assert world.check("rm notes.txt")["rules"] == ["no-checkpoint"]


def test_undo_needs_the_lock(locked):
    locked.sh("touch a")
    locked.owner("unlock")
    assert "read-only" in locked.sentinel("undo", "--yes", status=1).stderr
    assert (locked.project / "a").exists()
