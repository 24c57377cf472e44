"""Arrays of byte strings to and from the daemon, framed by hand: importing msgpack takes longer than a verdict."""

import _socket
import posix

_LENGTH_WIDTH = {0xC4: 1, 0xC5: 2, 0xC6: 4, 0xD9: 1, 0xDA: 2, 0xDB: 4}
_ARRAY_WIDTH = {0xDC: 2, 0xDD: 4}


class Failure(Exception):
    pass


def load_everything() -> None:
    """For the slow paths, which need the rest of Sentinel."""
    import site

    site.main()


def connect(start: bool = True) -> _socket.socket:
    state = posix.environ.get(b"XDG_STATE_HOME", b"")
    state = state if state[:1] == b"/" else posix.environ.get(b"HOME", b"") + b"/.local/state"
    daemon = _socket.socket(_socket.AF_UNIX)
    try:
        folder = posix.open(posix.environ.get(b"SENTINEL_INSIDE") or state + b"/sentinel/run", posix.O_PATH)
        try:
            daemon.connect(b"/proc/self/fd/%d/control.sock" % folder)
        finally:
            posix.close(folder)
    except OSError:
        if not start:
            raise Failure("The daemon is not running.") from None
        load_everything()
        from sentineld import client
        from sentineld.errors import SentinelError

        try:
            return client.connect() or client.start()
        except SentinelError as error:
            raise Failure(error) from None
    return daemon


def ask(daemon: _socket.socket, fields: list[bytes], received: list[int] | None = None) -> list[bytes]:
    """Descriptors that come with the answer are added to `received`."""
    body = b"\xdd" + len(fields).to_bytes(4) + b"".join(b"\xc6" + len(field).to_bytes(4) + field for field in fields)
    try:
        daemon.sendall(len(body).to_bytes(4) + body)
        data = receive(daemon, [] if received is None else received)
        while data and len(data) < 4 + int.from_bytes(data[:4]) and (more := daemon.recv(65536)):
            data += more
    except OSError:
        data = b""
    if len(data) <= 4 or len(data) < 4 + int.from_bytes(data[:4]):
        raise Failure("The daemon went away. It starts again with the next command.")
    answer = _strings(data, 5 + _ARRAY_WIDTH.get(data[4], 0))
    if answer[0] == b"error":
        raise Failure(answer[1].decode(errors="replace"))
    return answer


def receive(connection: _socket.socket, descriptors: list[int]) -> bytes:
    data, extras, _, _ = connection.recvmsg(65536, 256, _socket.MSG_CMSG_CLOEXEC)
    for _, _, numbers in extras:
        descriptors += memoryview(numbers).cast("i")
    return data


def give(connection: _socket.socket, descriptors: list[int]) -> None:
    numbers = b"".join(descriptor.to_bytes(4, "little") for descriptor in descriptors)
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])


def _strings(data: bytes, at: int) -> list[bytes]:
    strings = []
    while at < len(data):
        width = _LENGTH_WIDTH.get(data[at], 0)
        size = int.from_bytes(data[at + 1 : at + 1 + width]) if width else data[at] & 0x1F
        at += 1 + width + size
        strings.append(data[at - size : at])
    return strings


def read(descriptor: int, most: int) -> bytes:
    pieces = []
    while most > 0 and (more := posix.read(descriptor, 1 << 16)):
        pieces.append(more)
        most -= len(more)
    return b"".join(pieces)


def say(text: bytes) -> None:
    try:  # noqa: SIM105 - importing contextlib costs a millisecond
        posix.write(2, text)
    except OSError:
        pass
