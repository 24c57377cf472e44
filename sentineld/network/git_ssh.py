"""Git over SSH with the user's keys, which never enter the sandbox.

Git's ssh command is a stand-in that hands its streams to the daemon. The real ssh runs out here, for git's own
services alone.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from sentineld.errors import SentinelError
from sentineld.network.dial import Refused, permit
from sentineld.runs import Run

_ARGUMENTS = re.compile(
    r"(?:-o SendEnv=GIT_PROTOCOL |-[46] )*(?:-p (?P<port>\d{1,5}) )?(?:-- )?(?P<login>(?:\w[\w.-]*@)?\w[\w.-]*) "
    r"(?P<command>git-(?P<service>upload-pack|receive-pack|upload-archive) '[\w./~@+ ][\w./~@+ -]*')",
    re.A,
)
_QUIET = ["-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "-oPermitLocalCommand=no"]


def carry(run: Run, arguments: list[str], protocol: str, streams: list[int]) -> int:
    asked = _ARGUMENTS.fullmatch(" ".join(arguments))
    ssh = shutil.which("ssh", path="/usr/bin:/bin:/usr/local/bin")
    if not asked or len(streams) != 3 or not ssh:
        raise SentinelError("From the sandbox, ssh carries only git's own fetch and push.")
    if asked["service"] == "receive-pack" and not run.may_push:
        raise SentinelError("A push needs a verdict of its own: run `git push` as a command.")
    config = Path.home() / ".ssh/config"  # ssh would not follow HOME
    command = [ssh, *_QUIET, *(["-F", str(config)] if config.exists() else []), "-oSendEnv=GIT_PROTOCOL"]
    command += ["-p", asked["port"]] if asked["port"] else []
    try:
        permit(run, asked["login"].rpartition("@")[2], int(asked["port"] or 22))
    except Refused as refusal:
        raise SentinelError(str(refusal)) from None
    env = os.environ | {"GIT_PROTOCOL": protocol if re.fullmatch(r"version=\d", protocol) else ""}
    if agent := (run.action.env or {}).get("SSH_AUTH_SOCK"):
        env["SSH_AUTH_SOCK"] = agent
    stdin, stdout, stderr = streams
    command += [asked["login"], asked["command"]]
    return subprocess.run(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd="/").returncode
