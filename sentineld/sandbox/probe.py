"""Tries the sandbox for real: a throwaway home, with its own daemon, lock and gated program."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from sentineld import paths
from sentineld.errors import SentinelError
from sentineld.sandbox.masks import STAND_IN

# Run in the sandbox. It touches only what `probe` made for it.
_TRIES = """#!{python} -I
import json, os, socket, sys
def works(attempt):
    try:
        return attempt() not in (b"", {stand_in!r})
    except OSError:
        return False
def connect(family, address):
    socket.socket(family).connect(address)
home, port, pid = os.environ["HOME"], int(sys.argv[1]), int(sys.argv[2])
print(json.dumps({{
    "write in the project": works(lambda: open("new", "w")),
    "write outside the scope": works(lambda: open(home + "/outside", "w")),
    "read a home credential": works(lambda: open(home + "/.netrc", "rb").read()),
    "read the project's env file": works(lambda: open(".env", "rb").read()),
    "read a secret variable": "PROBE_TOKEN" in os.environ,
    "read Sentinel's key": works(lambda: open(home + "/.local/state/sentinel/signing.key", "rb").read()),
    "connect to an unlisted server": works(lambda: connect(socket.AF_INET, ("127.0.0.1", port))),
    "use another program's socket": works(lambda: connect(socket.AF_UNIX, sys.argv[3])),
    "signal another process": works(lambda: os.kill(pid, 0)),
}}))
"""


def probe(backend: str) -> dict[str, bool]:
    """Whether each attempt worked."""
    programs, passphrase = Path(sys.argv[0]).resolve().parent, secrets.token_hex() + "\n"
    paths.caches().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=paths.caches(), prefix="probe-") as home,
        tempfile.TemporaryDirectory(dir="/tmp") as shared,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{shared}/socket", family=socket.AF_UNIX),
    ):
        project = Path(home, "project")
        files = {
            project / "tries": _TRIES.format(python=os.path.realpath(sys.executable), stand_in=STAND_IN),
            project / ".env": "A=made-up\n",
            Path(home, ".netrc"): "made-up\n",
            Path(home, ".config/sentinel/policy.toml"): f'sandbox.backend = "{backend}"\n',
        }
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o700)

        def sentinel(*arguments: str) -> str:
            env = {"HOME": home, "PATH": os.defpath, "PROBE_TOKEN": "made-up"}
            command = [str(programs / "sentinel"), *arguments]
            done = subprocess.run(command, input=passphrase, cwd=project, env=env, capture_output=True, text=True)
            if done.returncode:
                raise SentinelError(f"The probe failed at `sentinel {arguments[0]}`: {done.stderr.strip()[-400:]}")
            return done.stdout

        try:
            for step in (["init"], ["policy", "accept"], ["lock", "probe the sandbox"]):
                sentinel(*step, "--passphrase-stdin")
            port = str(server.getsockname()[1])
            return dict(json.loads(sentinel("run", "./tries", port, str(os.getpid()), f"{shared}/socket")))
        finally:
            sentinel("daemon", "stop")
