import random
import resource
import stat
import subprocess

import pytest

from sentineld import protocol
from sentineld.errors import SentinelError


def test_ten_racing_clients_start_one_daemon(world):
    clients = [world.start("sentinel-sh", "-c", "echo ok", stdout=subprocess.PIPE) for _ in range(10)]
    assert [client.communicate(timeout=60)[0] for client in clients] == ["ok\n"] * 10
    assert [entry["change"] for entry in world.entries("daemon")] == ["start"]
    assert stat.S_IMODE((world.state / "run").stat().st_mode) == 0o700


def test_found_without_the_runtime_folder_and_restarted_after_a_kill(locked):
    pid = locked.pid
    locked.sh("true", env={"XDG_RUNTIME_DIR": ""})
    assert locked.pid == pid
    locked.kill_daemon()
    locked.sh("touch new")
    assert locked.pid != pid
    locked.sentinel("audit", "verify")


def test_stuck_clients_delay_nobody(locked):
    stuck = [locked.connect() for _ in range(50)]
    for connection in stuck:
        connection.sendall((1000).to_bytes(4) + b"half")
    assert locked.sh("echo through").stdout == "through\n"


def test_malformed_frames_get_an_error_and_the_daemon_lives(locked):
    pid, chance = locked.pid, random.Random(1)
    bodies = [
        b"",
        b"\xc1",
        b"\x90",
        b"\x91" * 5000,
        b"\xdd\xff\xff\xff\xff",
        *(chance.randbytes(30) for _ in range(100)),
    ]
    for frame in [b"\xff\xff\xff\xff", *(len(body).to_bytes(4) + body for body in bodies)]:
        with locked.connect() as connection:
            connection.sendall(frame)
            assert protocol.receive(connection)[0] == "error"
    for request in (
        ["check"],
        ["check", {"command": 1, "cwd": "/", "env": None}],
        ["_verify", {}],
        [b"run", 1],
        [[], {}],
    ):
        with locked.connect() as connection:
            protocol.send(connection, request)
            assert "Malformed" in protocol.receive(connection)[1]
    assert locked.pid == pid


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo " + "a" * 4 * 1024 * 1024, "4 MB"),
        ("echo " + "$(" * 201 + ")" * 201, "200 levels"),
        ("{ " * 5000 + "a" + "; }" * 5000, "200 levels"),
        ("echo " + "${a:-" * 5000, "200 levels"),
        ("eval " * 300 + "ls", "200 levels"),
        ("echo " + "{a,b}" * 40, "braces"),
        ("a=xx; " + "a=$a$a; " * 60, "8 MB"),
        ("a " * 1_000_000, "words"),
        ("echo \udcff", "UTF-8"),
        ("echo \0", "NUL"),
    ],
    ids=range(10),
)
def test_past_a_limit_it_refuses_and_says_which(locked, command, cause):
    verdict = locked.check(command)
    assert verdict["decision"] == "BLOCK"
    assert cause in verdict["reasons"][0]
    locked.sentinel("audit", "verify")


def test_just_under_the_limits(locked):
    assert locked.check("echo " + "$(echo " * 199 + ")" * 199)["decision"] == "ALLOW"
    assert locked.check("cat > big <<'E'\n" + "some text\n" * 400_000 + "E")["decision"] == "ALLOW"


def test_invalid_bytes_and_a_deleted_directory(locked):
    assert "UTF-8" in locked.sh("echo \udcff", status=126).stderr
    gone = locked.bare("mkdir gone; cd gone; rmdir ../gone; sentinel-sh -c ls", status=126)
    assert "working directory does not exist" in gone.stderr


def test_nothing_runs_while_the_log_cannot_be_written(locked):
    limit = resource.prlimit(locked.pid, resource.RLIMIT_FSIZE)
    (segment,) = (locked.state / "audit").iterdir()
    resource.prlimit(locked.pid, resource.RLIMIT_FSIZE, (segment.stat().st_size + 20, limit[1]))
    assert "Free some space" in locked.sh("touch new", status=125).stderr
    with pytest.raises(SentinelError, match="audit log"):
        locked.check("ls")
    assert not (locked.project / "new").exists()
    resource.prlimit(locked.pid, resource.RLIMIT_FSIZE, limit)
    locked.sh("touch new")
    locked.sentinel("audit", "verify")


def test_daemon_runs_no_program_that_the_project_names(locked):
    marker = locked.root / "marker"
    locked.bare(f"git config core.fsmonitor 'touch {marker}'; git config filter.x.clean 'touch {marker}'")
    locked.bare("echo '* filter=x' > .gitattributes; echo change >> src/cart.py")
    assert "lose-work" in locked.check("git reset --hard; rm -r src")["rules"]
    assert not marker.exists()
