"""Everyday tools, for real, in the sandbox."""

import contextlib
import os
import shutil
import socket
import sys
import tempfile
import threading
import urllib.request
import uuid

import pexpect
import pytest

from tests.world import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fetch(port):
    with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/README.md") as answer:
        return answer.read()


def test_pytest_with_multiprocessing_and_its_own_servers(box):
    test = """
import multiprocessing, socket
def test_pool():
    with multiprocessing.get_context("forkserver").Pool(2) as pool, multiprocessing.Manager() as manager:
        assert pool.map(abs, [-1, -2]) == [1, 2] and manager.list([1])[0] == 1
def test_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).sendall(b"hi")
        assert server.accept()[0].recv(2) == b"hi"
"""
    box.write({"tests/test_more.py": test})
    assert "3 passed" in box.sh("python -m pytest -q").stdout


def test_compiler_and_no_phantom_files(box):
    box.write({"hello.c": '#include <stdio.h>\nint main(void) { puts("hello"); }\n'})
    listing = "find . -not -path './.git/*' | sort"
    before = box.bare(listing).stdout
    assert (
        box.sh(f"cc hello.c -o build/hello && build/hello && rm build/hello && {listing}").stdout == "hello\n" + before
    )
    assert box.bare(listing).stdout == before


def test_tmp_is_shared_with_other_commands_and_the_host(box):
    if any(path.startswith("/tmp/") for path in (sys.prefix, __file__)) and box.backend == "landlock" and not box.user:
        pytest.skip("Landlock cannot open a /tmp that holds Sentinel's own code")
    name = f"/tmp/shared-{uuid.uuid4().hex}"
    box.sh(f"echo one > {name}")
    box.bare(f"echo two >> {name}")
    assert box.sh(f"cat {name} && rm {name}").stdout == "one\ntwo\n"


def test_dev_server_outlives_its_command_and_a_restart(box):
    port = free_port()
    pid = box.sh(f"python3 -m http.server {port} --bind 127.0.0.1 >/dev/null 2>&1 & echo $!").stdout.strip()
    assert eventually(lambda: fetch(port)) == b"# shop\n"
    box.sentinel("daemon", "stop")
    assert box.opaque(f"curl -s localhost:{port}/README.md").stdout == "# shop\n"
    eventually(lambda: fetch(port))
    box.sh(f"kill {pid}")
    eventually(lambda: not fetch(port))


def test_later_command_reaches_an_earlier_ones_unix_socket(box):
    serve = "import socket; socket.create_server('/tmp/' + open('name').read(), family=1).accept()[0].send(b'hi')"
    name = uuid.uuid4().hex
    box.write({"serve.py": serve.replace("/tmp/", f"{box.project}/"), "name": name})
    box.sh("python3 serve.py >/dev/null 2>&1 &")
    eventually((box.project / name).exists)
    ask = f"python3 -c \"import socket; s = socket.socket(1); s.connect('{name}'); print(s.recv(2))\""
    assert box.sh(ask).stdout == "b'hi'\n"


def test_database_on_the_hosts_localhost_when_granted(box):
    with socket.create_server(("127.0.0.1", 0)) as database:
        port = database.getsockname()[1]
        threading.Thread(target=lambda: database.accept()[0].sendall(b"ready\n"), daemon=True).start()
        query = f"head -1 < /dev/tcp/127.0.0.1/{port}"
        assert f"sentinel allow host localhost:{port}" in box.opaque(query).stderr
        box.owner("allow", "host", f"localhost:{port}")
        assert box.opaque(query).stdout == "ready\n"


def test_docker_client_when_granted(box):
    """The real client, against a socket that answers as an engine would."""
    if not shutil.which("docker"):
        pytest.skip("no docker client")

    def engine():
        with contextlib.suppress(OSError):
            while connection := listener.accept()[0]:
                body = b"" if connection.recv(4096).startswith(b"HEAD") else b'[{"Id": "0123456789abcdef"}]'
                connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nApi-Version: 1.44\r\n\r\n" + body)
                connection.close()

    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.create_server(f"{folder}/d", family=1) as listener:
        os.chmod(folder, 0o755)
        os.chmod(f"{folder}/d", 0o777)
        threading.Thread(target=engine, daemon=True).start()
        env = {"DOCKER_HOST": f"unix://{folder}/d"}
        box.sh("docker ps -q", env=env, status=1)
        box.owner("allow", "path", f"{folder}/d")
        assert box.sh("docker ps -q", env=env).stdout == "0123456789ab\n"


def test_nested_wrapper_judges_and_runs(box):
    box.write({"Makefile": "SHELL = sentinel-sh\nok:\n\t@python3 -c 'print(6 * 7)'\nbad:\n\t@rm -r .git\n"})
    assert box.sh("make ok").stdout == "42\n"
    assert "lose-repository" in box.opaque("make bad").stderr


def test_vim_and_less_with_ctrl_z_and_ctrl_c(box):
    shell = box.terminal("env", "PS1=ready> ", "bash", "--norc", "-i")

    def at_prompt(line):
        shell.expect_exact("ready> ")
        shell.sendline(line)

    at_prompt("sentinel-sh -c 'vim -u NONE -n README.md'")
    shell.expect("shop")
    shell.send("oedited\x1b:stop\r")
    shell.expect("Stopped")
    at_prompt("fg")
    shell.expect("edited")
    shell.send(":wq\r")
    at_prompt("sentinel-sh -c 'tty; less README.md'")
    shell.expect("/dev/")
    shell.expect("END")
    shell.send("q")
    at_prompt("sentinel-sh -c 'echo $((40 + 2)); sleep 50'")
    shell.expect("42")
    shell.sendcontrol("z")
    shell.expect("Stopped")
    at_prompt("fg")
    shell.expect("sleep 50")
    eventually(lambda: os.tcgetpgrp(shell.child_fd) != shell.pid)
    shell.sendintr()
    at_prompt("exit $?")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 130
    assert (box.project / "README.md").read_text() == "# shop\nedited\n"


def test_interactive_shell_inside_has_job_control_and_asks_for_verdicts(box):
    shell = box.terminal("bash", "-c", "sentinel-sh -c 'PS1=inside\\> bash --norc -i'; read -p outside: a; echo got $a")
    shell.expect_exact("inside>")
    shell.sendline("sleep 50 & kill %1; wait; sentinel check 'rm -r .git'")
    shell.expect("CHALLENGE")
    shell.expect_exact("inside>")
    shell.sendline("exit")
    shell.expect("outside:")
    shell.sendline("it back")
    shell.expect("got it back")
