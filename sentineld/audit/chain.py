"""The line format and the hash chain: making a link, and checking a run of them."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

from . import segments
from .segments import Segment

Entry = dict[str, Any]

_FRAME = b'{"hash":"%b","entry":'
_FRAME_LENGTH = len(_FRAME % (b"0" * 64))
_STAMP = b'{"v":1,"seq":%d,'


class Position(NamedTuple):
    """An entry, and where its line ends."""

    seq: int
    hash: str
    segment: int
    offset: int


START = Position(0, "GENESIS", 0, 0)


class Problem(NamedTuple):
    reason: str
    seq: int | None = None
    file: str | None = None
    line: int | None = None


class Walk(NamedTuple):
    last: Position
    """The last entry that is good."""
    problem: Problem | None = None
    fragment: bytes = b""
    """An unterminated end of the last segment: a write in progress, or one that a crash tore."""


def link(previous: str, seq: int, time: str, fields: bytes) -> tuple[str, bytes]:
    """The hash and the line of the entry that holds the JSON object `fields`."""
    rest = b"}" if fields == b"{}" else b"," + fields[1:]
    entry = _STAMP % seq + b'"time":"%b"' % time.encode() + rest
    digest = sha256(previous.encode() + entry).hexdigest()
    return digest, _FRAME % digest.encode() + entry + b"}\n"


def parse(line: bytes) -> Entry | None:
    """The entry in a line, unverified."""
    try:
        entry = json.loads(line)["entry"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return entry if isinstance(entry, dict) and isinstance(entry.get("seq"), int) else None


def first_of(segment: Segment) -> Entry:
    return parse(next(segments.lines(segment), b"")) or {}


def stated_hash(line: bytes) -> str:
    return line[9:73].decode("ascii", "replace")


def is_stored(position: Position) -> bool:
    """Whether a line that states this hash ends at this place. Reads only that line."""
    if position == START:
        return True
    path = segments.path_of(position.segment)
    if not path.is_file() or path.stat().st_size < position.offset:
        return False
    return stated_hash(next(segments.lines_backwards(Segment(path, position.offset)), b"")) == position.hash


def walk(files: Iterable[Segment], after: Position = START, signed: Position = START) -> Walk:
    """Check every line that follows `after`, and that the chain passes through `signed` if it gets that far."""
    last, torn = after, None
    for segment in files:
        if torn:
            return Walk(last, torn[1])
        offset = after.offset if after != START and segment.number == after.segment else 0
        seq, previous, signed_seq = last.seq, last.hash.encode(), signed.seq
        reason = line = None
        for line in segments.lines(segment, offset):
            digest = sha256(previous + line[_FRAME_LENGTH:-2]).hexdigest().encode()
            if not (line.startswith(_FRAME % digest + _STAMP % (seq + 1)) and line.endswith(b"}\n")):
                reason = _diagnose(line, seq + 1)
                break
            if seq + 1 == signed_seq and digest.decode() != signed.hash:
                reason = "the log was rewritten at or before this entry: it is not the one that the head signed"
                break
            seq, previous, offset = seq + 1, digest, offset + len(line)
        good_lines = seq - last.seq
        if good_lines:
            last = Position(seq, previous.decode(), segment.number, offset)
        if reason and line:
            problem = Problem(reason, seq + 1, str(segment.path), good_lines + 1)
            if line.endswith(b"\n"):
                return Walk(last, problem)
            torn = line, problem
    return Walk(last, fragment=torn[0] if torn else b"")


def _diagnose(line: bytes, seq: int) -> str:
    entry = parse(line)
    if entry is None or not line.endswith(b"\n"):
        return "the line is not a whole entry"
    if entry["seq"] != seq:
        return f"entry {entry['seq']} stands in its place: entries or segments were removed, added or reordered"
    return "the entry was altered: its bytes do not match its hash"
