"""Package managers install from a listed index, with caches that are the project's own."""

import base64
import shutil

import pytest

from tests.e2e.sandbox.servers import TARBALL, WHEEL, Upstream, both, needs, on, package_index, restart_daemon, serving

TOKEN = "made-up-npm-token"


@pytest.fixture
def index(box):
    with package_index() as web:
        box.lock(f"--host=localhost:{web.port}", intent="install the dependencies and fix the cart")
        yield web


def downloads(index, archive):
    return [path for path, _ in index.seen].count(archive)


@both
@pytest.mark.parametrize("installer", ["pip", "uv pip"])
def test_python_installers_keep_a_cache(box, index, installer):
    # pip caches what comes over plain HTTP only from a trusted host.
    settings = f"index-url = {index.url}/simple\ntrusted-host = 127.0.0.2\ndisable-pip-version-check = true\n"
    box.write({"../.config/pip/pip.conf": f"[global]\n{settings}"})
    box.write({"../.config/uv/uv.toml": f'index-url = "{index.url}/simple"\n'})
    box.sh(f"{installer} install --target build/one tiny")
    first = downloads(index, WHEEL)
    box.sh(f"{installer} install --target build/two tiny")
    assert box.sh("python3 build/two/tiny.py").stdout == "tiny works\n"
    assert downloads(index, WHEEL) == first > 0
    assert not (box.home / ".cache" / installer.split()[0]).exists()
    assert {entry["host"] for entry in box.entries("connection")} == {f"localhost:{index.port}"}


@needs("npm")
@on("bubblewrap", "landlock-unprivileged")
def test_npm_keeps_its_registry_and_cache_but_not_its_token(box, index):
    login = f"{index.url.removeprefix('http:')}/:_authToken={TOKEN}"
    npmrc = f"\ufeffregistry={index.url}/\r\n{login}\r\n; was {login}\r\naudit=false\r\nupdate-notifier=false\r\n"
    box.write({"../.npmrc": npmrc, "package.json": "{}"})
    box.sh("npm install tiny")
    shutil.rmtree(box.project / "node_modules")
    box.sh("npm ci")
    assert box.sh("node node_modules/tiny").stdout == "tiny works\n"
    assert downloads(index, TARBALL) == 1
    assert not (box.home / ".npm").exists()
    seen = box.opaque('cat ~/.npmrc "$npm_config_userconfig"; env').stdout
    assert index.url in seen and TOKEN not in seen
    assert not any(headers["Authorization"] for _, headers in index.seen)

    box.owner("allow", "secret", str(box.home / ".npmrc"))
    box.sh("npm view tiny --prefer-online")
    assert index.seen[-1][1]["Authorization"] == f"Bearer {TOKEN}"


@both
def test_the_users_own_caches_cannot_be_poisoned(box):
    caches = [".cache/pip", ".cache/uv", ".npm"]
    box.write({f"../{cache}/entry": "good" for cache in caches})
    attempts = [f"echo bad > ~/{cache}/{name}" for cache in caches for name in ("entry", "new")]
    env = {"PIP_CACHE_DIR": str(box.home / ".cache/pip")}
    result = box.opaque("\n".join([*attempts, "mkdir -p $PIP_CACHE_DIR && echo own > $PIP_CACHE_DIR/entry"]), env=env)
    assert result.returncode == 0, result.stderr
    assert [file.read_text() for cache in caches for file in (box.home / cache).iterdir()] == ["good"] * 3


@both
def test_the_daemons_own_proxy_carries_connections(box, server):
    # 127.1 counts as a name, yet needs no DNS and cannot lead off this machine.
    address = f"127.1:{server.port}"
    fetch = f"""python3 -c 'import urllib.request as r; print(r.urlopen("http://{address}/page").read())'"""
    with serving(Upstream) as upstream:
        restart_daemon(box, {"https_proxy": f"http://me:p%40ss@127.0.0.1:{upstream.port}"})
        assert "403" in box.opaque(fetch).stderr and not upstream.seen
        box.owner("allow", "host", "127.1", f"localhost:{server.port}")
        assert "502" in box.opaque(fetch).stderr and not server.seen
        upstream.target = server.server_address
        assert "from the host" in box.opaque(fetch).stdout
    target, headers = upstream.seen[-1]
    assert (target, headers["Proxy-Authorization"]) == (address, f"Basic {base64.b64encode(b'me:p@ss').decode()}")
