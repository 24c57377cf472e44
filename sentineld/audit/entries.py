"""What is inside an entry: ids, times, and fields turned into redacted JSON."""

import json
import math
import os
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from enum import Enum

Redact = Callable[[str], str]

_STAMPED = ("v", "seq", "time")
# ASCII only: lone surrogates survive, and `cat` on a segment cannot drive the terminal.
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=True, check_circular=False).encode


def new_id() -> str:
    return os.urandom(5).hex()


def timestamp(moment: datetime) -> str:
    """Fixed width, so that timestamps compare as strings."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def now() -> str:
    return timestamp(datetime.now(UTC))


def encode(entry: Mapping[str, object], redact: Redact) -> bytes:
    """The entry as a JSON object, without the fields that the log stamps on it."""
    return _to_json({name: _clean(value, redact) for name, value in entry.items() if name not in _STAMPED}).encode()


def about_the_log(change: str, **details: object) -> dict[str, object]:
    return {"kind": "audit", "id": new_id(), "change": change, **details}


def _clean(value: object, redact: Redact) -> object:
    if isinstance(value, str):
        return redact(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return [_clean(item, redact) for item in value]
    if isinstance(value, Mapping):
        return {redact(str(name)): _clean(item, redact) for name, item in value.items()}
    if isinstance(value, Enum):
        return _clean(value.value, redact)
    return redact(os.fsdecode(value) if isinstance(value, bytes) else str(value))
