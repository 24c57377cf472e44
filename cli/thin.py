"""The wrapper's client. It starts before every command, so it imports only what is built into Python.

-> run, cwd, environment, script from stdin, *arguments
<- script                                  send the request again, with stdin
<- refused, text, challenge id or nothing
<- start, mark, environment, program, *argv
-> done, status
<- logged, text for stderr
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

REFUSED, FAILED = 126, 125
_MARK = 10  # see sentineld/callers.py
_LARGEST_SCRIPT = 4 * 1024 * 1024 + 1
_FORWARDED = {
    _signal.SIGHUP,
    _signal.SIGINT,
    _signal.SIGQUIT,
    _signal.SIGTERM,
    _signal.SIGUSR1,
    _signal.SIGUSR2,
    _signal.SIGALRM,
    _signal.SIGWINCH,
}


class Failure(Exception):
    pass


def main(arguments: list[str]) -> None:
    try:
        status = _run([argument.encode(sys.getfilesystemencoding(), "surrogateescape") for argument in arguments])
    except KeyboardInterrupt:
        status = -_signal.SIGINT
    except (Failure, OSError) as error:
        _say(f"sentinel: {error} Nothing was run.\n".encode(errors="replace"))
        status = FAILED
    if status < 0:  # die as the command did, so that a calling shell sees the same
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [-status])
        posix.kill(posix.getpid(), -status)
    posix._exit(status & 0xFF)


def _run(arguments: list[bytes]) -> int:
    try:
        cwd = posix.getcwdb()
    except FileNotFoundError:
        cwd = b""
    # Python changes its own environment as it starts; the kernel still has what the caller gave.
    environment = _read(posix.open("/proc/self/environ", posix.O_RDONLY))
    daemon, script = _connect(), b""
    while True:
        kind, *fields = _ask(daemon, [b"run", cwd, environment, script, *arguments])
        if kind == b"start":
            return _start(daemon, script, *fields)
        if kind == b"script":
            if posix.isatty(0):
                raise Failure("Give it a command, as in: sentinel-sh -c 'ls'.")
            if not (script := _read(0)):
                return 0
        elif fields[1] and (posix.isatty(0) or posix.isatty(2)) and (approved := _challenge(fields[1])) is not None:
            if not approved:
                return REFUSED
        else:
            _say(fields[0])
            return REFUSED


def _start(daemon: _socket.socket, script: bytes, mark: bytes, environment: bytes, program: bytes, *argv: bytes) -> int:
    env = dict(entry.partition(b"=")[::2] for entry in environment.split(b"\0") if entry[1:].count(b"="))
    awaited = _FORWARDED | {_signal.SIGCHLD}
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, awaited)
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    if not (child := posix.fork()):
        try:
            if script:
                memory = posix.memfd_create("script")
                posix.pwrite(memory, script, 0)
                posix.dup2(memory, 0)
            if mark:
                import resource

                resource.setrlimit(_MARK, (int(mark), int(mark)))
            for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these
                _signal.signal(number, _signal.SIG_DFL)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
            posix.execve(program, argv, env)
        except BaseException as error:
            _say(f"sentinel: cannot start the command: {error}\n".encode(errors="replace"))
        posix._exit(FAILED)

    # Hold no end of the command's pipes: a reader or writer must see them close when the command closes them.
    nothing = posix.open("/dev/null", posix.O_RDWR)
    for descriptor in {0, 1} - {daemon.fileno()}:
        posix.dup2(nothing, descriptor)
    while not (ended := posix.waitpid(child, posix.WNOHANG))[0]:
        signal = _signal.sigwaitinfo(awaited)
        if signal.si_signo != _signal.SIGCHLD and signal.si_code <= 0:  # the terminal's own reach it directly
            posix.kill(child, signal.si_signo)
    status = posix.waitstatus_to_exitcode(ended[1])
    try:
        _say(_ask(daemon, [b"done", b"%d" % (status if status >= 0 else 128 - status)])[1])
    except Failure as error:
        _say(f"sentinel: the command ran, but its outcome was not logged. {error}\n".encode(errors="replace"))
    return status


def _connect() -> _socket.socket:
    state = posix.environ.get(b"XDG_STATE_HOME", b"")
    state = state if state[:1] == b"/" else posix.environ.get(b"HOME", b"") + b"/.local/state"
    daemon = _socket.socket(_socket.AF_UNIX)
    try:
        daemon.connect(state + b"/sentinel/run/control.sock")
    except OSError:
        _load_everything()
        from sentineld import client
        from sentineld.errors import SentinelError

        try:
            return client.connect() or client.start()
        except SentinelError as error:
            raise Failure(error) from None
    return daemon


def _challenge(challenge_id: bytes) -> bool | None:
    _load_everything()
    from .challenge import ask_at_terminal

    return ask_at_terminal(challenge_id.decode())


def _load_everything() -> None:
    import site

    site.main()


def _ask(daemon: _socket.socket, fields: list[bytes]) -> list[bytes]:
    body = b"\xdd" + len(fields).to_bytes(4) + b"".join(b"\xc6" + len(field).to_bytes(4) + field for field in fields)
    try:
        daemon.sendall(len(body).to_bytes(4) + body)
        data = daemon.recv(65536)
        while data and len(data) < 4 + int.from_bytes(data[:4]) and (more := daemon.recv(65536)):
            data += more
    except OSError:
        data = b""
    if len(data) <= 4 or len(data) < 4 + int.from_bytes(data[:4]):
        raise Failure("The daemon went away. It starts again with the next command.")
    answer = _strings(data, 5 + {0xDC: 2, 0xDD: 4}.get(data[4], 0))
    if answer[0] == b"error":
        raise Failure(answer[1].decode(errors="replace"))
    return answer


def _strings(data: bytes, at: int) -> list[bytes]:
    """The msgpack strings and byte strings from `at` on."""
    strings = []
    while at < len(data):
        tag = data[at]
        width = {0xC4: 1, 0xC5: 2, 0xC6: 4, 0xD9: 1, 0xDA: 2, 0xDB: 4}.get(tag, 0)
        size = int.from_bytes(data[at + 1 : at + 1 + width]) if width else tag & 0x1F
        at += 1 + width + size
        strings.append(data[at - size : at])
    return strings


def _read(descriptor: int) -> bytes:
    data = b""
    while len(data) < _LARGEST_SCRIPT and (more := posix.read(descriptor, 1 << 18)):
        data += more
    return data


def _say(text: bytes) -> None:
    try:  # noqa: SIM105 - importing contextlib costs a millisecond
        posix.write(2, text)
    except OSError:
        pass
