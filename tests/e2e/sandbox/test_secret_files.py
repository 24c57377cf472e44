"""Secret files stay hidden wherever they go, and their stand-ins are never taken for them."""

import tempfile
from pathlib import Path

from tests.e2e.sandbox.conftest import on_both, on_bubblewrap
from tests.world import write


@on_bubblewrap
def test_staging_or_moving_does_not_unhide(box):
    box.write({"conf/.env": "A=made-up\n", "public.key": "committed\n"})
    box.bare("git add public.key; git commit -qm key")
    box.opaque("git add -f .env; git commit -qm env; mv conf fixtures", status=0)
    box.sentinel("daemon", "stop")
    seen = box.opaque("cat .env fixtures/.env public.key", status=0).stdout
    assert "made-up" not in seen and "committed" in seen


@on_both
def test_without_a_lock_at_any_depth_and_in_any_folder(box):
    box.write({"a/b/c/d/e/.env": "A=made-up\n", "a/b/c/d/e/plain": "made-public\n"})
    box.owner("unlock")
    assert box.sh("grep -rh made- .", status=None).stdout == "made-public\n"
    assert "etc" in box.sh("ls", cwd="/").stdout


@on_both
def test_another_project_in_a_temp_folder_is_closed(box):
    with tempfile.TemporaryDirectory(dir="/tmp") as other:
        write(other, {".env": "A=made-up\n", "work": "work\n"})
        box.bare(f"git init -q {other}")
        box.lock(cwd=other)
        box.owner("unlock", cwd=other)
        assert box.opaque(f"echo lost > {other}/work; cat {other}/work {other}/.env").stdout.count("made-up") == 0
        assert Path(other, "work").read_text() == "work\n"
        box.sh(f"echo scratch > {other}.log && rm {other}.log")


@on_bubblewrap
def test_a_stand_in_is_never_copied_in_silence(box):
    box.write({"conf/dev.key": "real\n", "conf/plain": "plain\n"})
    assert "allow secret" in box.sh("cp -r conf known", status=1).stderr
    assert not (box.project / "known/dev.key").exists()
    assert "is not the real file" in box.opaque("cp -r conf opaque", status=0).stderr
    box.bare("rm -r opaque")
    assert box.sh("grep -r plain conf").stderr == box.opaque(". ./.env", status=0).stderr == ""

    box.write({"../.config/git/ignore": "*.mine\n", "notes.mine": ""})
    box.sh("git stash -uq && git stash pop -q && git add -A && git commit -qm all")
    assert box.bare("git ls-files conf '*.mine'; cat conf/dev.key").stdout == "conf/plain\nreal\n"


@on_bubblewrap
def test_generated_keys_and_a_virtualenv_are_not_hidden(box):
    box.bare("rm .env; python3 -m venv --without-pip .env; mkdir .env/share; echo data > .env/share/k.json")
    box.opaque("mkdir out; echo 1 > out/t.key", status=0)
    assert box.opaque("cat out/t.key .env/share/k.json && rm -r out", status=0).stdout == "1\ndata\n"


@on_bubblewrap
def test_a_secret_that_vanishes_leaves_no_phantom(box):
    churn = """
import itertools, os, time
for number in itertools.takewhile(lambda _: not os.path.exists("stop"), itertools.count()):
    open(f"t{number}.key", "w").close(); time.sleep(0.01); os.unlink(f"t{number}.key")
"""
    with box.start("python3", "-c", churn):
        try:
            for _ in range(25):
                box.sh("true")
        finally:
            (box.project / "stop").touch()
    assert list(box.project.glob("*.key")) == []


@on_bubblewrap
def test_only_a_package_index_keeps_its_login(box):
    env = dict.fromkeys(("DOCKER_REGISTRY_AUTH_URL", "PIP_INDEX_URL"), "https://u:made-up@example.com")
    assert box.opaque("env | grep made-up | cut -d= -f1", env=env).stdout == "PIP_INDEX_URL\n"
