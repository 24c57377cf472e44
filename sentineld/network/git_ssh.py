"""Git over SSH with the user's keys, which never enter the sandbox.

Git's ssh command is a stand-in that hands its streams to the daemon. The real ssh runs out here, for git's own
services alone.
"""

import contextlib
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cord import hosts
from sentineld import paths
from sentineld.errors import SentinelError
from sentineld.network.dial import Refused, permit, require
from sentineld.runs import Run

_ARGUMENTS = re.compile(
    r"(?:-o SendEnv=GIT_PROTOCOL |-[46] )*(?:-p (?P<port>\d{1,5}) )?(?:-- )?(?P<login>(?:\w[\w.-]*@)?\w[\w.-]*) "
    r"(?P<command>git-(?P<service>upload-pack|receive-pack|upload-archive) '[\w./~@+ ][\w./~@+ -]*')",
    re.A,
)
_QUIET = ["-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oPermitLocalCommand=no"]
_IN_HOME = re.compile(r'(?<=[\s=])(?:"(?:~|%d)(?P<quoted>/[^"\n]*)"|(?:~|%d)(?P<bare>/\S*))')
_DEFAULT_KEYS = ("id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk")


def carry(run: Run, arguments: list[str], protocol: str, streams: list[int]) -> int:
    asked = _ARGUMENTS.fullmatch(" ".join(arguments))
    ssh = shutil.which("ssh", path="/usr/bin:/bin:/usr/local/bin")
    if not asked or len(streams) != 3 or not ssh:
        raise SentinelError("From the sandbox, ssh carries only git's own fetch and push.")
    if asked["service"] == "receive-pack" and not run.may_push:
        raise SentinelError("A push needs a verdict of its own: run `git push` as a command.")
    env = os.environ | {"GIT_PROTOCOL": protocol if re.fullmatch(r"version=\d", protocol) else ""}
    if agent := (run.action.env or {}).get("SSH_AUTH_SOCK"):
        env["SSH_AUTH_SOCK"] = agent
    with _following_home() as options:
        command = [ssh, *_QUIET, *options, "-oSendEnv=GIT_PROTOCOL", *(["-p", asked["port"]] if asked["port"] else [])]
        try:
            _permit(run, command, asked["login"])
        except Refused as refusal:
            raise SentinelError(str(refusal)) from None
        stdin, stdout, stderr = streams
        command += [asked["login"], asked["command"]]
        return subprocess.run(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd="/").returncode


def _permit(run: Run, ssh: list[str], login: str) -> None:
    """A grant names the host as git's remote does. The user's ssh configuration says where that leads."""
    name = login.rpartition("@")[2]
    require(run, hosts.split(name)[0])  # first, since reading the configuration can look the name up
    said = subprocess.run([*ssh, "-G", login], stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd="/")
    if said.returncode:
        raise SentinelError(f"ssh cannot use its configuration: {said.stderr.strip()}")
    settings = dict(line.partition(" ")[::2] for line in said.stdout.splitlines())
    host, port = settings["hostname"], int(settings["port"])
    if host.lower() == name.lower():
        permit(run, host, port)
    else:
        require(run, hosts.join(hosts.split(name)[0], port))
        run.reached(hosts.join(host, port))


@contextlib.contextmanager
def _following_home() -> Iterator[list[str]]:
    """ssh takes `~` from the password database. These options point it at $HOME/.ssh, if that is another folder."""
    home = Path.home()
    if not (home / ".ssh").is_dir() or home.resolve() == _account_home():
        yield []
        return
    own = ""
    with contextlib.suppress(OSError):
        own = (home / ".ssh/config").read_text("utf-8-sig", errors="replace")
    lines = [
        _IN_HOME.sub(lambda path: f'"{home}{path["quoted"] or path["bare"]}"', own),
        "Match all",
        f'UserKnownHostsFile "{home}/.ssh/known_hosts"',
        *(f'IdentityFile "{home}/.ssh/{name}"' for name in _DEFAULT_KEYS),
        "Include /etc/ssh/ssh_config",
    ]
    # Not in the temp folder, where a command could add a ProxyCommand to it.
    with tempfile.NamedTemporaryFile("w", dir=paths.state()) as config:
        print(*lines, sep="\n", file=config, flush=True)
        yield ["-F", config.name]


def _account_home() -> Path | None:
    with contextlib.suppress(KeyError):
        return Path(pwd.getpwuid(os.getuid()).pw_dir).resolve()
    return None
