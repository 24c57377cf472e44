"""The daemon's half of `sentinel-sh`. The client only runs what it is told; cli/thin.py lists the messages."""

import os
import re
import shlex
import shutil
import socket
import time

from cord.action import Action, Shell
from cord.display import visible
from cord.verdict import Verdict
from sentineld import callers, protocol
from sentineld.errors import SentinelError
from sentineld.guard import Guard

# Never the caller's PATH, which a gated command may have written to.
_BASH = shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin:/run/current-system/sw/bin")


def converse(guard: Guard, peer: callers.Peer, connection: socket.socket, fields: list[bytes]) -> None:
    if len(fields) < 3 or not all(isinstance(field, bytes) for field in fields):
        raise SentinelError("Malformed request: expected a directory, an environment, a script and arguments.")
    if not _BASH:
        raise SentinelError("Sentinel runs commands with bash, and found none in /bin or /usr/bin. Install it.")
    cwd, environment, script, *args = (field.decode(errors="surrogateescape") for field in fields)
    env = dict(entry.partition("=")[::2] for entry in environment.split("\0") if "=" in entry)
    request = _request(args, script)
    if request is None:
        return protocol.send(connection, [b"script"])

    action, found = Action(request, cwd, env), guard.find(cwd)
    verdict = guard.judge(action, found, peer.caller, "wrapper")
    if not verdict.runs:
        can_ask = verdict.fingerprint and peer.mark is None
        return protocol.send(connection, [b"refused", _refusal(verdict), verdict.id.encode() if can_ask else b""])

    mark = b"" if peer.mark is not None else b"%d" % callers.new_mark()
    started, status = time.monotonic(), None
    try:
        protocol.send(connection, [b"start", mark, fields[1], os.fsencode(_BASH), b"bash", *fields[3:]])
        if (report := protocol.receive(connection)) and report[0] == b"done":
            status = int(report[1])
    finally:
        seconds = round(time.monotonic() - started, 3)
        guard.record("outcome", id=verdict.id, project=found.project, status=status, seconds=seconds)
    return protocol.send(connection, [b"logged", b""])


def _request(args: list[str], script: str) -> Shell | None:
    """What bash would run with these arguments. None when it would read its commands from stdin."""
    if args[:1] == ["-c"] and args[1:] and not args[1].startswith(("-", "+")):
        return Shell(args[1], tuple(args[2:]))
    command = shlex.join(["bash", *args])
    operands = [arg for before, arg in zip(["", *args], args, strict=False) if not _is_option(before, arg)]
    flags = "".join(arg for arg in args[: args.index(operands[0]) if operands else None] if arg[:2] != "--")
    if "c" in flags or {"--version", "--help"} & set(args) or (operands and "s" not in flags):
        return Shell(command)
    if script:
        return Shell(f"{command} <<<{shlex.quote(script)}" if args else script)
    return None


def _is_option(before: str, arg: str) -> bool:
    return arg.startswith(("-", "+")) or bool(re.fullmatch(r"[-+]\w*[oO]|--rcfile|--init-file", before))


def _refusal(verdict: Verdict) -> bytes:
    lines = [f"sentinel: {verdict.decision} {verdict.id} (score {verdict.score:g}). Nothing was run."]
    lines += [f"  why: {reason}" for reason in verdict.reasons[:8]]
    lines += [f"  instead: {alternative}" for alternative in verdict.alternatives[:8]]
    if verdict.fingerprint:
        lines.append(f"  To run it once, the owner types `sentinel approve {verdict.id}`; then repeat the command.")
    return "".join(visible(line) + "\n" for line in lines).encode()
