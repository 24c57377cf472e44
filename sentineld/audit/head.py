"""The signed statement of how far the log reaches. It is what exposes truncation and rewriting."""

import json
from pathlib import Path
from typing import NamedTuple

from sentineld import paths
from sentineld.keys import PublicKey, SigningKey
from sentineld.storage import write_private

from .chain import Position
from .entries import now

_DOMAIN = b"sentinel-audit-head-v1\n"
_SIGNATURE = b'{"signature":"%b","head":'
_SIGNATURE_LENGTH = len(_SIGNATURE % (b"0" * 128))


class Head(NamedTuple):
    position: Position
    closed: bool
    """The daemon stopped here, so nothing may follow."""
    damage: str | None
    """The first damage that a daemon found. Every later head repeats it, so signing on never clears it."""
    time: str


class BadHead(Exception):
    """The head is missing or cannot be trusted."""


def marker() -> Path:
    """Tells a log that was removed together with its head from one that never began."""
    return paths.state() / "log-began"


def write(key: SigningKey, position: Position, *, closed: bool, damage: str | None) -> None:
    fields = {"v": 1, **position._asdict(), "time": now(), "closed": closed, "damage": damage}
    body = json.dumps(fields, separators=(",", ":")).encode()
    write_private(paths.audit_head(), _frame(key.sign(_DOMAIN + body), body))


def read(key: PublicKey) -> Head:
    try:
        stored = paths.audit_head().read_bytes()
        signature, body = bytes.fromhex(stored[14:142].decode()), stored[_SIGNATURE_LENGTH:-2]
    except FileNotFoundError:
        raise BadHead("the signed head is missing") from None
    except ValueError:
        raise BadHead("the signed head is malformed") from None
    if stored != _frame(signature, body) or not key.verifies(signature, _DOMAIN + body):
        raise BadHead("the head was altered, or signed with another key")
    fields = json.loads(body)
    position = Position(*(fields[name] for name in Position._fields))
    return Head(position, fields["closed"], fields["damage"], fields["time"])


def _frame(signature: bytes, body: bytes) -> bytes:
    return _SIGNATURE % signature.hex().encode() + body + b"}\n"
