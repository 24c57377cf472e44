"""Checking the whole log with the public key alone, whether or not a daemon is writing."""

from dataclasses import dataclass

from sentineld import paths
from sentineld.errors import SentinelError
from sentineld.keys import PublicKey

from . import chain, head, segments
from .chain import START, Problem, Walk
from .head import Head
from .segments import Segment


@dataclass(frozen=True)
class Report:
    entries: int = 0
    """Good entries, counted from the first."""
    signed: int = 0
    """How many entries the head covers."""
    torn_bytes: int = 0
    problem: Problem | None = None
    archived: str | None = None
    """Where the damaged log that this one replaced was put."""


def verify() -> Report:
    try:
        return _verify()
    except OSError as error:
        return Report(problem=Problem(f"it cannot be read: {error.strerror}", file=error.filename))


def _verify() -> Report:
    if not (segments.listed() or head.marker().exists() or paths.audit_head().exists()):
        return Report()
    # The head first: whatever it names was on disk before it, so the files listed next must hold that.
    signed = _read_head()
    files = segments.listed()
    reach = signed.position if isinstance(signed, Head) else START
    walk = chain.walk(files, signed=reach)
    problem = walk.problem or (_against_head(walk, signed, files) if isinstance(signed, Head) else signed)
    first = chain.first_of(files[0]) if files else {}
    archived = first.get("kept") if (first.get("kind"), first.get("change")) == ("audit", "archived") else None
    return Report(walk.last.seq, reach.seq, len(walk.fragment), problem, archived)


def _read_head() -> Head | Problem:
    try:
        return head.read(PublicKey.read())
    except head.BadHead as error:
        return Problem(str(error), file=str(paths.audit_head()))
    except SentinelError as error:
        return Problem(str(error), file=str(paths.public_key()))


def _against_head(walk: Walk, signed: Head, files: list[Segment]) -> Problem | None:
    found, reach = walk.last.seq, signed.position.seq
    if found < reach:
        reason = f"the log was cut short: it holds {found} entries, and the head signed {reach}"
        return _locate(reason, found + 1, files)
    # A different head means that a daemon started while we were reading.
    if found > reach and signed.closed and _read_head() == signed:
        return _locate("the entry was added after the daemon had stopped and signed the log", reach + 1, files)
    if signed.damage:
        return Problem(signed.damage)
    return None


def _locate(reason: str, seq: int, files: list[Segment]) -> Problem:
    """Where an entry is, or would be, in a chain that is good up to it."""
    path, first = segments.path_of(1), 1
    for segment in files:
        entry = chain.first_of(segment)
        if entry and entry["seq"] <= seq:
            path, first = segment.path, entry["seq"]
    return Problem(reason, seq, str(path), seq - first + 1)
