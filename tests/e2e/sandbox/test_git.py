"""Git works in the sandbox, and the user's credentials reach only its transport."""

import getpass
import os
import pwd
import subprocess

import pytest

from tests.e2e.sandbox.servers import (
    LOGIN,
    PASSWORD,
    bare_repository,
    both,
    https_host,
    needs,
    on,
    served_commit,
    ssh_host,
)
from tests.world import eventually

INTENT = "fix the cart, rebase, commit and push"
either_user = on("bubblewrap", "landlock-unprivileged")


def use_remote(box, url, *hosts):
    box.bare(f"git remote add origin {url}")
    box.lock(*(f"--host={host}" for host in hosts), intent=INTENT)


def head(box, cwd=None):
    return box.bare("git rev-parse HEAD", cwd=cwd).stdout


@pytest.fixture
def forge(box):
    with https_host(box) as web:
        use_remote(box, f"{web.url}/shop.git", f"localhost:{web.port}")
        yield web


@pytest.fixture
def ssh_port(box):
    with ssh_host(box) as port:
        yield port


def ssh_url(box, port):
    return f"ssh://{getpass.getuser()}@127.0.0.1:{port}{bare_repository(box)}"


@on("bubblewrap-unprivileged", "landlock")
@pytest.mark.parametrize("linked", [False, True], ids=["main", "worktree"])
def test_commit_stash_rebase_and_push(box, forge, linked):
    cwd = box.home / "side" if linked else box.project
    box.bare("git branch topic && echo more >> README.md && git commit -qam ahead")
    box.bare("git worktree add -q ../side topic" if linked else "git switch -q topic")
    box.lock(f"--host=localhost:{forge.port}", intent=INTENT, cwd=cwd)
    steps = ["echo 'total = 1' > src/cart.py", "git commit -am fix", "echo 'paid = 1' > src/pay.py", "git stash"]
    for step in [*steps, "git rebase main", "git stash pop", "git push -u origin topic"]:
        assert "sentinel" not in box.sh(step, cwd=cwd).stderr
    assert box.bare("git log --format=%s topic").stdout.split() == ["fix", "ahead", "start"]
    assert box.bare("git status --porcelain", cwd=cwd).stdout == " M src/pay.py\n"
    assert served_commit(box, "topic") == head(box, cwd)
    assert '[branch "topic"]\n\tremote = origin' in (box.project / ".git/config").read_text()


@both
def test_https_clone_fetch_and_a_chunked_push(box, forge):
    (box.project / "large").write_bytes(os.urandom(3 << 20))
    box.sh("git add large && git commit -qm large && git push origin main")
    assert any(headers["Transfer-Encoding"] == "chunked" for _, headers in forge.seen)
    box.sh(f"git clone {forge.url}/shop.git copy")
    assert (box.project / "copy/large").read_bytes() == (box.project / "large").read_bytes()
    assert box.bare("git -C copy remote get-url origin").stdout == f"{forge.url}/shop.git\n"
    subprocess.run(["git", "-C", bare_repository(box), "branch", "theirs"], check=True)
    assert not box.sh("git fetch -q").stderr
    assert box.bare("git rev-parse origin/theirs").stdout == head(box)
    assert {entry["host"] for entry in box.entries("connection")} == {f"localhost:{forge.port}"}


@both
def test_https_credentials_reach_only_the_transport(box, forge):
    ask = f"printf 'url={forge.url}\\n\\n' | git credential fill"
    assert PASSWORD in box.bare(ask).stdout
    script = f"cat ~/.git-credentials; {ask}; env; GIT_TRACE_REDACT=0 GIT_TRACE_CURL=1 git ls-remote origin"
    box.opaque(f"{script}; git push origin main:sly")
    result = box.sh("git fetch && make -sf hidden.mk", status=2)
    seen = result.stdout + result.stderr
    assert "refs/heads/main" in seen and "Send header" in seen
    assert PASSWORD not in seen and LOGIN not in seen
    assert "A push needs a verdict of its own" in seen
    assert not served_commit(box, "sly")


@on("bubblewrap")
def test_the_proxy_takes_no_header_that_hides_a_line_break(box, forge):
    request = f"GET http://127.0.0.1:{forge.port}/shop.git/info/refs?service=git-upload-pack HTTP/1.1"
    script = f"""python3 - <<'PY'
import base64, os, socket, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["http_proxy"])
login = base64.b64encode(b"git-https:" + proxy.password.encode()).decode()
for note in ("one two", "one\\ntwo"):
    with socket.create_connection((proxy.hostname, proxy.port)) as to:
        to.sendall(f"{request}\\r\\nProxy-Authorization: Basic {{login}}\\r\\nNote: {{note}}\\r\\n\\r\\n".encode())
        print(to.recv(100).split()[1].decode())
PY"""
    assert box.opaque(script).stdout.split() == ["200", "400"]
    assert len(forge.seen) == 1


@both
def test_redirects(box, forge):
    forge.moved["/old.git"] = f"{forge.url}/shop.git"
    box.bare(f"git remote set-url origin {forge.url}/old.git")
    box.sh("git push origin main:renamed")
    assert served_commit(box, "renamed") == head(box)

    with https_host(box, "127.0.0.2", is_private=False) as other:
        forge.moved["/old.git"] = f"{other.url}/shop.git"
        box.refused(f"git ls-remote {other.url}/shop.git")
        assert f"allow host localhost:{other.port}" in box.sh("git fetch", status=128).stderr
        assert not other.seen
        box.owner("allow", "host", f"localhost:{other.port}")
        box.sh("git fetch")
    sent = "".join(str(headers) for _, headers in other.seen).lower()
    assert "user-agent: git" in sent
    assert "authorization" not in sent and "sentinel" not in sent


@needs("sshd")
@either_user
def test_ssh_with_the_default_key(box, ssh_port):
    url = ssh_url(box, ssh_port)
    use_remote(box, url, f"localhost:{ssh_port}")
    box.sh("git commit -q --allow-empty -m next && git push -u origin main")
    box.sh(f"git clone {url} copy")
    assert served_commit(box, "main") == head(box) == head(box, box.project / "copy")

    box.write({"../.ssh/config": "LogLevel DEBUG1\n"})
    log = box.sh("git fetch").stderr
    assert f"{box.home}/.ssh/id_ed25519" in log and f"{box.home}/.ssh/known_hosts" in log
    assert f"{pwd.getpwuid(box.user or os.getuid()).pw_dir}/.ssh" not in log

    box.opaque("cat ~/.ssh/id_ed25519; git push origin main:sly; $GIT_SSH_COMMAND 127.0.0.1 id")
    result = box.sh("git fetch -q && make -sf hidden.mk", status=2)
    assert "PRIVATE KEY" not in result.stdout and not served_commit(box, "sly")
    assert "A push needs a verdict of its own" in result.stderr and "only git's own" in result.stderr

    box.lock(intent=INTENT)
    result = box.opaque("git ls-remote origin")
    assert result.returncode and not result.stdout and "sentinel allow host localhost" in result.stderr


@needs("sshd")
@on("bubblewrap-unprivileged", "landlock")
def test_ssh_with_an_alias_and_an_agent(box, ssh_port):
    settings = ["Host forge", "HostName 127.0.0.1", f"Port {ssh_port}"]
    box.write({"../.ssh/config": "\r\n".join([*settings, "IdentityFile ~/.ssh/work", ""])})
    box.bare("mv ~/.ssh/id_ed25519 ~/.ssh/work")
    use_remote(box, f"{getpass.getuser()}@forge:{bare_repository(box)}", "forge")
    box.sh("git fetch")
    assert box.entries("connection")[-1]["host"] == f"127.0.0.1:{ssh_port}"

    agent = box.root / "run/agent"
    env = {"SSH_AUTH_SOCK": str(agent)}
    with box.start("ssh-agent", "-D", "-a", agent, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(agent.exists)
            box.bare("ssh-add ~/.ssh/work && rm ~/.ssh/work", env=env)
            assert "Permission denied" in box.sh("git fetch", status=128).stderr
            box.sh("git push origin main:by-agent", env=env)
            listed = box.opaque(f"SSH_AUTH_SOCK={agent} ssh-add -l", env=env)
        finally:
            process.terminate()
    assert served_commit(box, "by-agent") == head(box)
    assert "Error connecting to agent" in listed.stderr
