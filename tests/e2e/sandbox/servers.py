"""Loopback servers for real clients: a git host over HTTPS and SSH, a package index, and a company's proxy."""

import base64
import contextlib
import getpass
import hashlib
import http.server
import io
import json
import os
import shutil
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile

import pytest

from sentineld.network import relay
from tests.world import eventually

PASSWORD = "made-up-password"
LOGIN = base64.b64encode(f"tester:{PASSWORD}".encode()).decode()


def on(*boxes):
    return pytest.mark.parametrize("box", boxes, indirect=True)


both = on("bubblewrap", "landlock")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path="/usr/local/bin:/usr/bin:/usr/sbin"), reason=program)


def restart_daemon(box, env):
    box.sentinel("daemon", "stop")
    box.sentinel("status", env=env)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def parse_request(self):
        if understood := super().parse_request():
            self.server.seen.append((self.path, self.headers))
        return understood

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(handler, address="127.0.0.1", tls=None):
    """`seen` lists the path and headers of each request."""
    with http.server.ThreadingHTTPServer((address, 0), handler) as web:
        web.seen, web.port = [], web.server_address[1]
        web.url = f"{'https' if tls else 'http'}://{address}:{web.port}"
        if tls:
            web.socket = tls.wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield web
        finally:
            web.shutdown()


class Git(Handler):
    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def do_GET(self):
        body = self.body()
        for old, new in self.server.moved.items():
            if self.path.startswith(old):
                return self.answer(301, headers={"Location": new + self.path.removeprefix(old)})
        if self.server.is_private and self.headers["Authorization"] != f"Basic {LOGIN}":
            return self.answer(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        said = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), content, headers)

    do_POST = do_GET


def bare_repository(box):
    """The server's copy of the project, which belongs to whoever runs the tests."""
    path = box.root / "served/shop.git"
    if not path.exists():
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        box.bare("git bundle create -q ../start.bundle main")
        subprocess.run(["git", "-C", path, "fetch", "-q", box.home / "start.bundle", "main:main"], check=True)
    return path


def served_commit(box, branch):
    asked = ["git", "-C", bare_repository(box), "rev-parse", "-q", "--verify", branch]
    return subprocess.run(asked, capture_output=True, text=True).stdout


@contextlib.contextmanager
def https_host(box, address="127.0.0.1", is_private=True):
    """The user trusts its certificate, and has the login of a private one in git's credential store."""
    certificate, key = box.root / "certificate.pem", box.root / "tls-key"
    if not certificate.exists():
        request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext"]
        names = "subjectAltName=IP:127.0.0.1,IP:127.0.0.2"
        subprocess.run([*request, names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        box.bare(f"git config --global http.sslCAInfo {certificate}; git config --global credential.helper store")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(Git, address, tls) as web:
        web.root, web.moved, web.is_private = str(bare_repository(box).parent), {}, is_private
        if is_private:
            box.bare("git credential approve", stdin=f"url={web.url}\nusername=tester\npassword={PASSWORD}\n\n")
        yield web


@contextlib.contextmanager
def ssh_host(box):
    """Yields the port of an sshd that the user knows, and that takes the user's ~/.ssh/id_ed25519."""
    folder = bare_repository(box).parent
    box.bare("rm ~/.ssh/id_ed25519; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519")
    shutil.copy(box.home / ".ssh/id_ed25519.pub", folder / "authorized")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "host"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box.write({"../.ssh/known_hosts": f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}"})
    settings = [
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {folder}/host",
        f"AuthorizedKeysFile {folder}/authorized",
        f"AllowUsers {getpass.getuser()}",
        f"SetEnv HOME={folder}",
        "AuthenticationMethods publickey",
        "AcceptEnv GIT_PROTOCOL",
        "PermitUserRC no",
        "StrictModes no",
        f"PidFile {folder}/pid",
    ]
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # root's sshd insists, and only its service makes it
    with subprocess.Popen(["/usr/sbin/sshd", "-De", "-f/dev/null", *(f"-o{line}" for line in settings)]) as sshd:
        try:
            eventually((folder / "pid").exists)
            yield port
        finally:
            sshd.terminate()


def _wheel():
    files = {
        "tiny.py": "print('tiny works')\n",
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tarball():
    files = {"package.json": b'{"name": "tiny", "version": "1.0.0"}', "index.js": b"console.log('tiny works')"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


WHEEL, TARBALL = "/tiny-1.0-py3-none-any.whl", "/tiny-1.0.0.tgz"
_ARCHIVES = {WHEEL: _wheel(), TARBALL: _tarball()}


class Index(Handler):
    """One package, `tiny`, for Python under /simple and for npm."""

    def do_GET(self):
        if self.path in _ARCHIVES:
            return self.answer(200, _ARCHIVES[self.path], {"Cache-Control": "max-age=86400, immutable, public"})
        if self.path == "/simple/tiny/":
            return self.answer(200, f'<a href="{WHEEL}">{WHEEL[1:]}</a>'.encode(), {"Content-Type": "text/html"})
        if self.path == "/tiny":
            digest = base64.b64encode(hashlib.sha512(_ARCHIVES[TARBALL]).digest()).decode()
            dist = {"tarball": self.server.url + TARBALL, "integrity": f"sha512-{digest}"}
            versions = {"1.0.0": {"name": "tiny", "version": "1.0.0", "dist": dist}}
            about = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
            return self.answer(200, json.dumps(about).encode(), {"Content-Type": "application/json"})
        return self.answer(404)

    do_HEAD = do_GET


def package_index():
    """127.0.0.2 is not in a command's no_proxy, so clients go through the proxy, as for any other host."""
    return serving(Index, "127.0.0.2")


class Upstream(Handler):
    """A proxy that tunnels to its server's `target`, whatever it is asked for. With no target it refuses."""

    def do_CONNECT(self):
        self.close_connection = True
        if not (target := getattr(self.server, "target", None)):
            return self.answer(403)
        with socket.create_connection(target) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return relay.join(self.connection, server)
