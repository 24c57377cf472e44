"""`sentinel-sh`.

-> run, cwd, environment, script from stdin, *arguments
<- script                                  send the request again, with stdin
<- not ours, bash                          for Claude Code's own helpers, which run as they would have
<- refused, text, challenge id or nothing
<- start, …                                see launch.py
-> done, status, CPU seconds, peak kilobytes, the end of stderr
<- logged, text for stderr
"""

import _signal  # type: ignore[import-not-found]
import posix
import sys

from . import launch, wire

REFUSED = 126
_LARGEST_SCRIPT = 4 * 1024 * 1024 + 1


def main(arguments: list[str], door: bytes = b"run") -> None:
    try:
        status = _run([argument.encode(sys.getfilesystemencoding(), "surrogateescape") for argument in arguments], door)
    except KeyboardInterrupt:
        status = -_signal.SIGINT
    except (wire.Failure, OSError) as error:
        wire.say(f"sentinel: {error} Nothing was run.\n".encode(errors="replace"))
        status = launch.FAILED
    if status < 0:  # die as the command did, so that a calling shell sees the same
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-status])
        posix.kill(posix.getpid(), -status)
    posix._exit(status & 0xFF)


def _run(arguments: list[bytes], door: bytes) -> int:
    try:
        cwd = posix.getcwdb()
    except FileNotFoundError:
        cwd = b""
    # Python changes its own environment as it starts; the kernel still has what the caller gave.
    environment = wire.read(file := posix.open("/proc/self/environ", posix.O_RDONLY), _LARGEST_SCRIPT)
    posix.close(file)
    while (spare := posix.open("/dev/null", posix.O_RDWR)) < 3:  # a closed stream must not become our socket
        pass
    posix.close(spare)

    daemon, script = wire.connect(), b""
    while True:
        descriptors: list[int] = []
        kind, *fields = wire.ask(daemon, [door, cwd, environment, script, *arguments], descriptors)
        if kind == b"start":
            break
        if kind == b"not ours":
            launch.restore_signals()
            posix.execve(fields[0], [b"bash", *arguments], launch.variables(environment))
        if kind == b"script":
            if posix.isatty(0):
                raise wire.Failure("Give it a command, as in: sentinel-sh -c 'ls'.")
            if not (script := wire.read(0, _LARGEST_SCRIPT)):
                return 0
        elif fields[1] and (posix.isatty(0) or posix.isatty(2)) and (approved := _challenge(fields[1])) is not None:
            if not approved:
                return REFUSED
        else:
            wire.say(fields[0])
            return REFUSED

    was_in_front = _foreground() == posix.getpgrp()
    waited, *used = launch.run(launch.Launch(fields, descriptors, cwd, script), daemon)
    if was_in_front:
        _take_terminal_back()
    status = posix.waitstatus_to_exitcode(int(waited))
    try:
        wire.say(wire.ask(daemon, [b"done", b"%d" % (status if status >= 0 else 128 - status), *used])[1])
    except wire.Failure as error:
        wire.say(f"sentinel: the command ran, but its outcome was not logged. {error}\n".encode(errors="replace"))
    return status


def _foreground() -> int:
    try:
        return posix.tcgetpgrp(2)
    except OSError:
        return 0


def _take_terminal_back() -> None:
    """A shell in the sandbox cannot hand the terminal back to a process group that it cannot see."""
    try:
        posix.killpg(_foreground() or posix.getpgrp(), 0)
    except ProcessLookupError:
        _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGTTOU])
        posix.tcsetpgrp(2, posix.getpgrp())
    except PermissionError:
        pass


def _challenge(challenge_id: bytes) -> bool | None:
    wire.load_everything()
    from ..challenge import ask_at_terminal

    return ask_at_terminal(challenge_id.decode())
