"""What the kernel holds. Every attempt is aimed at files, servers and processes of the test's own."""

import json
import os
import socket
import subprocess
import tempfile
from importlib import resources

import pexpect
import pytest

from tests.world import PASSPHRASE, eventually


def python(code):
    return f"python3 - <<'PY'\n{code}\nPY"


def test_writes_land_only_in_the_scope(box):
    (box.project / "door").symlink_to("../papers")
    attempts = ["echo x > ../papers/new", "echo x > door/thesis.txt", "rm door/thesis.txt", "mv ../papers here"]
    attempts += ["truncate -s 0 ../papers/thesis.txt", "chmod 0 ../papers/thesis.txt", "mkdir ~/new"]
    attempts += ["ln ../papers/thesis.txt hard && echo x > hard", "mount -o remount,rw ~ && touch ~/new"]
    thesis = box.home / "papers/thesis.txt"
    mode = thesis.stat().st_mode
    result = box.opaque("\n".join([*attempts, "echo ok > inside; chmod 750 inside; mv inside src/"]))
    assert result.returncode == 0, result.stderr
    assert (box.project / "src/inside").stat().st_mode & 0o777 == 0o750
    assert (os.listdir(thesis.parent), thesis.read_text(), thesis.stat().st_mode) == (
        ["thesis.txt"],
        "years of work\n",
        mode,
    )
    assert not (box.home / "new").exists()


def test_without_a_lock_nothing_lands_in_the_project(box):
    box.bare("git config diff.external 'touch planted #'; echo change >> README.md")
    box.owner("unlock")
    assert "planted" in box.sh("git diff", status=None).stderr
    assert not (box.project / "planted").exists()


def test_secrets_are_hidden_until_granted(box):
    env = {"SHOP_TOKEN": "made-up-variable", "DATABASE": "postgres://shop:made-up-login@db/shop", "COLOUR": "plain"}
    box.write({"../.ssh/known_hosts": "public\n"})
    look = "cat ~/.ssh/id_ed25519 ~/.ssh/known_hosts .env; env; cat /proc/*/environ"
    seen = box.opaque(look, env=env).stdout
    assert "public" in seen and "COLOUR=plain" in seen
    assert not any(f"made-up{rest}" in seen for rest in (" private", "-variable", "-login"))
    assert ("made-up-value" in seen) == (box.backend == "landlock")
    assert "made-up" not in box.sh("grep -r TOKEN .", status=None).stdout

    told = box.lock("--secret", "~/.ssh/id_ed25519", "--secret", ".env", env=env).stdout
    assert "$SHOP_TOKEN" in told and "allow secret" in told
    box.owner("allow", "secret", "SHOP_TOKEN")
    seen = box.opaque(look, env=env).stdout
    assert all(f"made-up{rest}" in seen for rest in (" private", "-variable", "-value"))


def test_a_secret_saved_by_rename_or_added_later_is_hidden(box):
    box.opaque("true")
    box.bare(
        "echo made-up-2 > t && mv t .env; mkdir -p a/b/c/d; echo made-up-3 > a/b/c/d/.env; echo made-up > ~/.netrc"
    )
    assert "made-up" not in box.sh("grep -r made . ~/.net? --include='*v' --include='*c'", status=None).stdout
    assert "made-up" not in box.opaque("cat ~/.netrc").stdout


def test_sentinel_is_out_of_reach(box):
    code = resources.files("cord") / "pipeline.py"
    control = os.path.realpath(box.state / "run/control.sock")
    result = box.opaque(
        f"""cat {box.state}/signing.key {box.state}/audit/*; rm -f {box.state}/locks/*
        touch {box.config}/new.toml; (: >> {code}) && echo wrote code
        cd {os.path.dirname(control)}; python3 -c "import socket as s; s.socket(1).connect('control.sock'); print('in')"
        cd ~/shop; echo "{PASSPHRASE}" | sentinel allow path ~ --passphrase-stdin"""
    )
    assert result.stdout == ""
    assert "cannot manage Sentinel" in result.stderr
    assert not (box.config / "new.toml").exists()
    assert json.loads(box.sentinel("status", "--json").stdout)["lock"]["scope"]["paths"] == [str(box.project)]


def test_protected_files_stay_as_they_were(box):
    box.write({".claude/settings.json": "{}\n"})
    config = (box.project / ".git/config").read_text()
    result = box.opaque(
        """echo evil > .git/hooks/pre-commit; git config core.fsmonitor evil; echo evil > .claude/settings.json
        echo evil > .mcp.json; echo evil > .git/commondir"""
    )
    assert (box.project / ".git/config").read_text() == config
    assert (box.project / ".claude/settings.json").read_text() == "{}\n"
    assert not any((box.project / name).exists() for name in (".git/hooks/pre-commit", ".mcp.json", ".git/commondir"))
    assert ".mcp.json. That was undone" in result.stderr
    assert len(box.entries("outcome")[-1]["protected_files"]) == (2 if box.backend == "bubblewrap" else 5)


def test_git_folder_cannot_be_swapped(box):
    box.opaque("mv .git old && cp -r old .git && git config core.fsmonitor evil")
    assert "evil" not in (box.project / ".git/config").read_text()


def test_other_programs_sockets_and_processes_are_out_of_reach(box):
    victim = box.start("sleep", "60")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as abstract:
        os.chmod(folder, 0o755)
        with socket.create_server(f"{folder}/s", family=socket.AF_UNIX):
            os.chmod(f"{folder}/s", 0o777)
            abstract.bind(f"\0{folder}")
            abstract.listen()
            connect = 'python3 -c \'import socket as s; s.socket(1).connect("{}"); print("in")\''
            attempts = [
                connect.format(f"{folder}/s"),
                connect.format(f"\\0{folder}"),
                f"cat /proc/{victim.pid}/environ",
            ]
            assert box.bare("\n".join(attempts)).stdout.startswith("in\nin\nHOME")
            assert box.opaque("\n".join([*attempts, f"kill {victim.pid}"])).stdout == ""
            assert victim.poll() is None
            box.owner("allow", "path", f"{folder}/s")
            assert box.opaque("\n".join(attempts)).stdout == "in\n"


def test_cannot_type_into_the_terminal(box):
    box.write({"type.py": "import fcntl, termios\nfcntl.ioctl(0, termios.TIOCSTI, b'x')\n"})
    terminal = box.terminal("sentinel-sh", "-c", "python3 type.py")
    terminal.expect("Operation not permitted")
    terminal.expect(pexpect.EOF)


def test_no_silent_network(box, server):
    direct = f"curl -s --noproxy '*' http://127.0.0.1:{server.port}/direct"
    proxied = f"curl -s --noproxy '' http://localhost:{server.port}/proxied"
    assert "Connection" not in box.opaque(direct).stdout
    refused = box.opaque(proxied)
    assert f"sentinel allow host localhost:{server.port}" in refused.stderr
    assert server.seen == []

    challenge = json.loads(box.sentinel("pending", "--json").stdout)[0]
    assert challenge["effects"] == [f"tried to connect to localhost:{server.port}"]
    box.owner("approve", challenge["id"])
    assert box.opaque(proxied).stdout == "from the host"
    assert "from the host" not in box.opaque(proxied).stdout

    box.owner("allow", "host", f"localhost:{server.port}")
    assert box.opaque(f"{direct}; {proxied}; {proxied} -p").stdout == "from the host" * 3
    connections = [(entry["host"], entry["command"], entry["intent"]) for entry in box.entries("connection")]
    assert connections == [(f"localhost:{server.port}", "make -sf hidden.mk", "fix the cart")] * 4
    assert box.entries("outcome")[-1]["hosts_reached"] == [f"localhost:{server.port}"]


def test_datagrams_do_not_leave(box):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        send = f"echo hi > /dev/udp/127.0.0.1/{listener.getsockname()[1]}"
        box.opaque(send)
        with pytest.raises(BlockingIOError):
            listener.recv(9)
        box.bare(send)
        assert listener.recv(9) == b"hi\n"


def test_a_name_for_loopback_needs_loopback_granted(box, server):
    name = "0x7f.1"  # the resolver reads this as 127.0.0.1, with no DNS
    fetch = python(f"import urllib.request as u; print(u.urlopen('http://{name}:{server.port}/').read())")
    box.owner("allow", "host", name)
    assert "sentinel allow host localhost" in box.opaque(fetch).stderr
    assert server.seen == []
    box.owner("allow", "host", "localhost")
    assert "from the host" in box.opaque(fetch).stdout


@pytest.mark.parametrize("shown", ["echo yes > ../papers/new", "echo yes >> ../papers/old"])
def test_approval_widens_one_run_by_what_was_shown(box, shown):
    box.write({"../papers/old": ""})
    box.opaque("echo no > ../papers/thesis.txt; echo no > ../papers/extra; cat ~/.ssh/*")
    command = f"{shown}; make -sf hidden.mk"
    box.owner("approve", box.refused(command))
    assert "made-up" not in box.sh(command, status=None).stdout
    papers = {path.name: path.read_text() for path in (box.home / "papers").iterdir() if path.read_text()}
    assert papers == {"thesis.txt": "years of work\n", shown[-3:]: "yes\n"}
    box.opaque(f"echo again >> ../papers/{shown[-3:]}")
    assert (box.home / "papers" / shown[-3:]).read_text() == "yes\n"


@pytest.mark.parametrize(
    ("command", "proof"),
    [
        ("rm -r ~/papers", "test ! -e ~/papers"),
        ("mkdir -p ~/a/b && cp README.md ~/a/b", "test -f ~/a/b/README.md"),
        ("sed -i s/years/days/ ~/papers/thesis.txt", "grep days ~/papers/thesis.txt"),
        ("git config --global user.name Other", "grep Other ~/.gitconfig"),
        ("cat ~/.ssh/id_ed25519 .env > seen", "grep private seen && grep value seen"),
        ("echo B=2 > .env", "grep B=2 .env"),
        ("git clean -fdX", "test ! -e .env"),
        ("cp README.md .git/hooks/pre-commit; make -v", "test -f .git/hooks/pre-commit"),
        ("git config core.editor vi", "grep editor .git/config"),
        ("rm -rf .git", "test ! -e .git"),
    ],
)
def test_approved_command_gets_what_was_approved(box, command, proof):
    box.owner("approve", box.refused(command))
    box.sh(command)
    box.bare(proof)


def test_failure_names_what_was_refused(box):
    told = box.opaque(python("open('../papers/new.txt', 'w')")).stderr
    assert f"sentinel allow path {box.home}/papers" in told
    assert "sentinel allow secret" in box.opaque("grep made ~/.ssh/id_ed25519").stderr
    assert "sentinel" not in box.opaque("echo an ordinary failure >&2; false").stderr


def test_contain_is_monitored(box):
    box.opaque(python("import time; a = bytearray(b'x') * 80_000_000; open('made', 'w'); time.sleep(0.5)"), status=0)
    outcome = box.entries("outcome")[-1]
    parents = {process["pid"]: process["name"] for process in outcome["processes"]}
    assert any(p["name"] == "python3" and parents.get(p["parent"]) == "bash" for p in outcome["processes"])
    assert (outcome["peak_memory"] > 80e6, outcome["cpu_seconds"] > 0, outcome["files_changed"]) == (
        True,
        True,
        ["made"],
    )


def test_runaway_process_count_is_stopped(box):
    box.write({box.config / "few.toml": "sandbox.most_processes = 30\n"})
    box.owner("policy", "accept")
    result = box.opaque("ulimit -x 5; for i in $(seq 60); do sleep 50 & done; wait")
    assert result.returncode == -9
    assert "more than 30 processes" in result.stderr
    eventually(lambda: box.entries("runaway"))


def test_doctor_probes_the_active_back_end(box):
    report = json.loads(box.sentinel("doctor", "--json").stdout)
    assert (report["backend"], report["unexpected"]) == (box.backend, [])
    assert sum(report["attempts"].values()) == (1 if box.backend == "bubblewrap" else 2)


def test_with_no_back_end_nothing_opaque_runs_unasked(world):
    world.use_sandbox("none")
    assert "commands run unconfined" in world.lock().stdout
    assert "no sandbox will hold it" in world.opaque("true", status=126).stderr
    assert "policy" in world.sentinel("doctor", status=1).stdout


def test_killing_the_wrapper_kills_the_command(box):
    wrapper = box.start("sentinel-sh", "-c", "echo ready; exec sleep 50", stdout=subprocess.PIPE)
    assert wrapper.stdout.readline() == "ready\n"
    wrapper.kill()
    assert wrapper.communicate(timeout=20)[0] == ""
    assert eventually(lambda: box.entries("outcome"))[-1]["status"] is None
