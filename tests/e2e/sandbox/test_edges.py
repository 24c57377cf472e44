"""Grants of what is not there yet, unusual streams, and a daemon that goes away."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import termios

import pexpect
import psutil
import pytest

from tests.e2e.sandbox.conftest import NOBODY, on_both, on_bubblewrap, on_landlock
from tests.world import eventually


@on_both
def test_a_granted_path_need_not_exist(box):
    for name in (".m2", "known", "unused"):
        box.owner("allow", "path", f"~/{name}")
    box.sh("mkdir ~/known && touch ~/known/file")
    box.opaque("mkdir ~/.m2 && touch ~/.m2/file && ! mkdir ~/other", status=0)
    box.bare("cd; test -f .m2/file -a -f known/file -a ! -e unused")


@on_both
def test_an_approved_mkdir_opens_only_that_folder(box):
    box.opaque("cd ~/papers; echo lost > thesis.txt; touch other; touch new/made")
    command = "mkdir ~/papers/new && make -sf hidden.mk"
    box.owner("approve", box.refused(command))
    box.sh(command)
    assert box.bare("cd ~/papers; ls . new; cat thesis.txt").stdout.split() == [
        *(".:", "new", "thesis.txt", "new:", "made"),
        *("years", "of", "work"),
    ]


@on_landlock
def test_streams_outside_the_scope_can_be_opened_again(box):
    box.bare("sentinel-sh -c 'echo one >/dev/stderr' 2>~/log; sentinel-sh -c 'echo two >>/dev/stdout' >>~/log")
    assert (box.home / "log").read_text() == "one\ntwo\n"
    assert "sentinel:" not in box.opaque("echo '/dev/stdout: Permission denied' >&2; false").stderr


@on_bubblewrap
@pytest.mark.skipif(os.getuid() != 0, reason="only root sees into another user's folder")
def test_another_users_private_socket_is_no_obstacle(box):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.create_server(f"{folder}/s", family=socket.AF_UNIX):
        os.chown(folder, NOBODY, NOBODY)
        box.sh("true")


@on_bubblewrap
def test_idle_rooms_are_closed(box):
    daemon, counts = psutil.Process(box.pid), []
    for number in range(6):
        (folder := box.home / f"folder{number}").mkdir()
        box.sh("ls", cwd=folder)
    assert len(daemon.children()) == 1
    for number in range(6):
        box.lock(cwd=box.home / f"folder{number}")
        box.sh("ls", cwd=box.home / f"folder{number}")
        counts.append(len(list((box.state / "run").glob("*/keeper"))))
    assert max(counts) == 4
    eventually(lambda: len(daemon.children()) == 4)


@on_bubblewrap
def test_recovers_when_the_runtime_folder_is_emptied(box):
    box.sh("true")
    shutil.rmtree(os.path.realpath(box.state / "run"))
    assert box.sh("echo back").stdout == "back\n"


@on_landlock
def test_connections_need_neither_the_daemon_nor_each_other(box, server):
    script = f"""
import os, socket, threading, time
full = socket.create_server(("127.0.0.1", 0), backlog=0)
first = socket.create_connection(full.getsockname())
threading.Thread(target=socket.create_connection, args=[full.getsockname()], daemon=True).start()
time.sleep(0.3)
os.chmod("README.md", 0o600)
print("ready", flush=True)
input()
own, unix = socket.create_server(("127.0.0.1", 0)), socket.create_server(os.path.abspath("s"), family=1)
print(socket.socket().connect_ex(own.getsockname()), socket.socket(1).connect_ex("s"))
print(socket.socket().connect_ex(("127.0.0.1", {server.port})))
"""
    box.write({"connect.py": script})
    command = box.terminal("sentinel-sh", "-c", "python3 connect.py")
    command.expect("ready")
    box.sentinel("daemon", "stop")
    command.sendline()
    command.expect(r"0 0\s+13")


@on_bubblewrap
def test_signals_pass_while_nobody_reads_stderr(box):
    flood = "import sys; print(flush=True); sys.stderr.write('x' * 10**6)"
    command = box.start("sentinel-sh", "-c", f'exec python3 -c "{flood}"', stdout=-1, stderr=subprocess.PIPE)
    command.stdout.readline()
    eventually(lambda: unread(command.stderr) >= 60_000)
    command.terminate()
    assert command.wait(timeout=20) == -signal.SIGTERM
    assert len(box.sh(f'python3 -c "{flood}"').stderr) == 10**6


def unread(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")


@on_bubblewrap
def test_at_a_terminal_it_says_how_to_see_the_hint(box):
    box.opaque("touch ~/papers/new")
    terminal = box.terminal("sentinel-sh", "-c", "make -sf hidden.mk")
    terminal.expect_exact("2>&1 | cat")
    terminal.expect(pexpect.EOF)
