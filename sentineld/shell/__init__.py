"""The daemon's half of `sentinel shell`. The process outside the sandbox keeps one connection for the shell's life.

-> shell, cwd, environment, terminal, mark, token, grants, program, *arguments     the middle three to resume
<- start, …                                     see cli/thin/launch.py
-> withhold, environment                        <- the names that the shell should not keep
-> line, cwd, environment, text, prelude        <- run, apart or refused; text for the person; a challenge's id
-> start, terminal                              after `apart`  <- start, …
-> prompt, status, cwd                          <- text for the person, whether that folder is locked
-> close, status                                <- text for the person
"""

import socket

from cord.display import visible
from sentineld import protocol, wrapper
from sentineld.callers import Peer
from sentineld.errors import SentinelError
from sentineld.guard import Guard
from sentineld.shell.gated import GatedShell


def _converse(guard: Guard, peer: Peer, connection: socket.socket, fields: list[str]) -> None:
    if peer.mark is not None:
        raise SentinelError("A gated command cannot open a gated shell. Do this from a terminal of your own.")
    cwd, environment, terminal, mark, token, grants, *argv = fields
    shell = GatedShell(guard, peer, cwd, _unpacked(environment), terminal, (mark, token, grants))
    try:
        wrapper.start(connection, shell.execution, argv)
        while request := protocol.receive(connection):
            if answer := _answer(shell, connection, [field.decode(errors="surrogateescape") for field in request]):
                protocol.send(connection, [field.encode(errors="surrogateescape") for field in answer])
    finally:
        shell.close(None)


def _answer(shell: GatedShell, connection: socket.socket, request: list[str]) -> list[str]:
    match request:
        case ["withhold", environment]:
            return [" ".join(shell.withhold(_unpacked(environment)))]
        case ["line", cwd, environment, text, prelude]:
            verdict, runs_here = shell.judge(cwd, _unpacked(environment), text, prelude)
            if verdict.runs:
                return ["run" if runs_here else "apart", "", ""]
            return ["refused", verdict.refusal(), verdict.id if verdict.fingerprint else ""]
        case ["start", terminal]:
            wrapper.start(connection, *shell.start_apart(terminal))
            return []
        case ["prompt", status, cwd]:
            told = shell.end_line(int(status) if status.isdecimal() else None)
            return [_text(told + shell.news()), "locked" * shell.is_locked(cwd)]
        case ["close", status]:
            return [_text(shell.close(int(status)))]
    raise SentinelError("Malformed request: a shell sends withhold, line, start, prompt or close.")


def _unpacked(environment: str) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in environment.split("\0") if "=" in entry)


def _text(told: list[str]) -> str:
    return "".join(f"sentinel: {visible(line)}\n" for line in told)


REQUESTS = {b"shell": _converse}
