"""Where a starting daemon carries on. Reads the head and what follows it, never the whole log."""

import os
from hashlib import sha256
from typing import NamedTuple

from sentineld import paths
from sentineld.keys import PublicKey
from sentineld.storage import write_private

from . import chain, head, segments
from .chain import START, Position
from .entries import about_the_log, now
from .segments import Segment


class Resumption(NamedTuple):
    last: Position
    segment: Segment | None
    """The file to append to. Damaged files are evidence and are left alone."""
    damage: str | None
    notices: list[dict[str, object]]
    """Entries that say what was found."""


def dated(reason: str) -> str:
    return f"at {now()} the daemon found that {reason}"


def resume(key: PublicKey) -> Resumption:
    files = [segment for segment in segments.listed() if segment.number]
    try:
        signed = head.read(key)
    except head.BadHead as error:
        if files or paths.audit_head().exists() or head.marker().exists():
            return _damaged(_last_stated(files), str(error))
        return Resumption(START, None, None, [])

    # After damage the chain goes on from what was signed, not from what is there, so the gap stays visible.
    at = signed.position
    if not chain.is_stored(at):
        return _damaged(at, f"the log was cut, removed or rewritten at or before entry {at.seq}", signed.damage)
    last, problem, fragment = chain.walk((file for file in files if file.number >= at.segment), after=at)
    if signed.closed and last != at:
        return _damaged(at, f"entries were added after entry {at.seq} while it was stopped", signed.damage)
    if problem:
        return _damaged(last, f"entry {problem.seq} is bad: {problem.reason}", signed.damage)

    notices = []
    if last != at:
        notices.append(about_the_log("adopted", first=at.seq + 1, last=last.seq))
    if fragment:
        notices.append(_set_aside(fragment, files[-1]))
    tail = Segment(files[-1].path, files[-1].size - len(fragment)) if files else None
    return Resumption(last, tail, signed.damage, notices)


def _damaged(last: Position, reason: str, earlier: str | None = None) -> Resumption:
    return Resumption(last, None, earlier or dated(reason), [about_the_log("damage", reason=reason)])


def _last_stated(files: list[Segment]) -> Position:
    for segment in reversed(files):
        for line in segments.lines_backwards(segment):
            if entry := chain.parse(line):
                return Position(entry["seq"], chain.stated_hash(line), segment.number, segment.size)
    return START


def _set_aside(fragment: bytes, segment: Segment) -> dict[str, object]:
    digest = sha256(fragment).hexdigest()
    kept = paths.state() / "audit-torn" / digest
    write_private(kept, fragment)
    os.truncate(segment.path, segment.size - len(fragment))
    return about_the_log("torn-tail", length=len(fragment), sha256=digest, kept=str(kept))
