"""`sentinel-hook CLIENT`. It forwards the payload unread. Every failure exits 2, which a client takes as a refusal."""

import _signal  # type: ignore[import-not-found]
import posix

from . import wire

_DEADLINE_SECONDS = 20  # under the client's own, which would let the tool run
_LARGEST = 15 * 1024 * 1024


def _too_late(*_: object) -> None:
    raise wire.Failure(f"There was no verdict within {_DEADLINE_SECONDS} s. Try again.")


def main(arguments: list[str]) -> None:
    try:
        _signal.signal(_signal.SIGALRM, _too_late)
        _signal.alarm(_DEADLINE_SECONDS)
        if len(arguments) != 1:
            raise wire.Failure("usage: sentinel-hook CLIENT, with the client's payload on stdin.")
        daemon = wire.connect()  # first, so that the daemon identifies us while we read
        payload = wire.read(0, _LARGEST)
        if len(payload) >= _LARGEST:
            raise wire.Failure("The hook's payload is over 15 MB.")
        environment = b"\0".join(map(b"=".join, posix.environ.items()))
        answer = wire.ask(daemon, [b"hook", arguments[0].encode(errors="replace"), environment, payload])[1]
        while answer:
            answer = answer[posix.write(1, answer) :]
    except BaseException as error:
        wire.say(f"sentinel: {error or type(error).__name__}\n".encode(errors="replace"))
        posix._exit(2)
    posix._exit(0)
