"""How sure Sentinel is that the owner stands behind a request."""

from collections.abc import Collection
from typing import NamedTuple

DOUBTFUL = 0.5
_DAY = 24 * 3600


class Caller(NamedTuple):
    uid: int
    pid: int
    ancestry: tuple[str, ...]
    """Process names, the caller's first. Empty when it could not be traced."""
    has_terminal: bool


def confidence(caller: Caller, owner: int, seconds_since_passphrase: float, agents: Collection[str]) -> float:
    """From 0 to 1. An agent falls below DOUBTFUL after about a day; a person at a terminal never does."""
    if caller.uid != owner:
        return 0.0
    doubt = 0.4 * min(max(seconds_since_passphrase, 0) / _DAY, 1)
    if not caller.ancestry:
        doubt += 0.3
    elif any(name in agents for name in caller.ancestry):
        doubt += 0.15
    elif not caller.has_terminal:
        doubt += 0.11
    return round(1 - doubt, 2)
