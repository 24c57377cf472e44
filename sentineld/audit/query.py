"""Finding entries. Nothing here verifies them."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from . import chain, segments
from .chain import Entry
from .segments import Segment

# These carry the id of an earlier verdict.
FOLLOW_UPS = ("approval", "denial", "outcome", "connection", "undo")
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Filter:
    since: str | None = None
    until: str | None = None
    decisions: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    project: str | None = None
    """An absolute path at or inside the project, or the project folder's name."""

    @property
    def hint(self) -> bytes:
        """Bytes that every accepted line holds. Looking for them is far cheaper than parsing."""
        if len(self.decisions) == 1:
            return f'"decision":"{self.decisions[0]}"'.encode()
        if len(self.kinds) == 1:
            return f'"kind":{json.dumps(self.kinds[0])}'.encode()
        return b""

    def accepts(self, entry: Entry) -> bool:
        moment = str(entry.get("time", ""))
        return (
            (not self.since or moment >= self.since)
            and (not self.until or moment <= self.until)
            and (not self.decisions or entry.get("decision") in self.decisions)
            and (not self.kinds or entry.get("kind") in self.kinds)
            and (not self.project or _is_project(self.project, entry.get("project")))
        )


def _is_project(wanted: str, project: object) -> bool:
    return isinstance(project, str) and (f"{wanted}/".startswith(f"{project}/") or PurePath(project).name == wanted)


def _entry(line: bytes, segment: Segment) -> Entry:
    return chain.parse(line) or {"kind": "unreadable", "file": str(segment.path)}


def _within(files: list[Segment], wanted: Filter) -> list[Segment]:
    """The segments that may hold the wanted times."""
    if not (wanted.since or wanted.until):
        return files
    starts = [str(chain.first_of(segment).get("time", "")) for segment in files]
    return [
        segment
        for segment, start, end in zip(files, starts, [*starts[1:], ""], strict=False)
        if not (wanted.until and start > wanted.until) and not (wanted.since and end and end < wanted.since)
    ]


def oldest_first(files: list[Segment], wanted: Filter) -> Iterator[Entry]:
    for segment in _within(files, wanted):
        hint = wanted.hint
        whole = (line for line in segments.lines(segment) if hint in line and line.endswith(b"\n"))
        yield from filter(wanted.accepts, (_entry(line, segment) for line in whole))


def newest_first(files: list[Segment], wanted: Filter) -> Iterator[Entry]:
    for segment in reversed(_within(files, wanted)):
        lines = segments.lines_backwards(segment, wanted.hint)
        yield from filter(wanted.accepts, (_entry(line, segment) for line in lines))


def follow(files: list[Segment], wanted: Filter) -> Iterator[Entry]:
    """Entries that were not yet whole when `files` was listed, for ever."""
    read = {segment.path: segment.size for segment in files}
    if files:
        read[files[-1].path] = segments.whole_size(files[-1])
    while True:
        for segment in segments.listed():
            offset = read.get(segment.path, 0)
            if segment.size < offset:  # A failed write was taken back, or the file was replaced.
                offset = segments.whole_size(segment)
            for line in segments.lines(segment, offset) if segment.size > offset else ():
                if line.endswith(b"\n"):
                    offset += len(line)
                    if wanted.accepts(entry := _entry(line, segment)):
                        yield entry
            read[segment.path] = offset
        time.sleep(_POLL_SECONDS)


def story(reference: str) -> list[Entry]:
    """The entry with this id or sequence number and those that share its id, oldest first."""
    files = segments.listed()
    if not (reference.isascii() and reference.isalnum()):
        return []
    # An id has ten digits, and now and then all of them are decimal.
    if not reference.isdecimal() or len(reference) >= 10:
        return _sharing(files, reference.lower())
    entry = _numbered(files, int(reference))
    return (_sharing(files, str(entry.get("id")), entry["seq"]) or [entry]) if entry else []


def _containing(files: list[Segment], text: str) -> Iterator[Entry]:
    for segment in reversed(files):
        yield from filter(None, map(chain.parse, segments.lines_backwards(segment, text.encode("ascii", "replace"))))


def _numbered(files: list[Segment], seq: int) -> Entry | None:
    begun = [segment for segment in files if segment.size and chain.first_of(segment).get("seq", 0) <= seq]
    return next((entry for entry in _containing(begun, f'"seq":{seq},') if entry["seq"] == seq), None)


def _sharing(files: list[Segment], identifier: str, back_to: int | None = None) -> list[Entry]:
    found = []
    for entry in _containing(files, f'"id":"{identifier}"'):
        if entry.get("id") == identifier:
            found.append(entry)
            if entry.get("kind") not in FOLLOW_UPS and (back_to is None or entry["seq"] <= back_to):
                break
    return found[::-1]
