"""The log's files, and reading their lines in either direction."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sentineld import paths

_BLOCK = 256 * 1024


class Segment(NamedTuple):
    """A file as it was when listed. Readers stop at `size`, so a busy writer does not disturb them."""

    path: Path
    size: int

    @property
    def number(self) -> int:
        """0 for a file that Sentinel did not name."""
        return int(self.path.stem) if self.path.stem.isdecimal() else 0


def path_of(number: int) -> Path:
    return paths.audit() / f"{number:08d}.jsonl"


def listed() -> list[Segment]:
    return [Segment(path, path.stat().st_size) for path in sorted(paths.audit().glob("*.jsonl")) if path.is_file()]


def lines(segment: Segment, offset: int = 0) -> Iterator[bytes]:
    """Lines with their newline. Only the last may lack it."""
    with open(segment.path, "rb", buffering=_BLOCK) as file:
        file.seek(offset)
        left = segment.size - offset
        while left > 0 and (line := file.readline(left)):
            left -= len(line)
            yield line


def lines_backwards(segment: Segment, containing: bytes = b"") -> Iterator[bytes]:
    """Whole lines with their newline, last first. An unterminated last fragment is left out."""
    with open(segment.path, "rb", buffering=0) as file:
        end, carried = segment.size, b""
        while end > 0:
            start = max(0, end - max(_BLOCK, len(carried)))
            block = os.pread(file.fileno(), end - start, start) + carried
            # What precedes the first newline may have begun in an earlier block.
            cut = (block.find(b"\n") + 1 or len(block)) if start else 0
            end, carried = start, block[:cut]
            if block.find(containing, cut) >= 0:
                yield from (line + b"\n" for line in reversed(block[cut:].split(b"\n")[:-1]) if containing in line)


def whole_size(segment: Segment) -> int:
    """The size without an unterminated last fragment."""
    with open(segment.path, "rb", buffering=0) as file:
        for end in range(segment.size, 0, -_BLOCK):
            start = max(0, end - _BLOCK)
            if found := os.pread(file.fileno(), end - start, start).rfind(b"\n") + 1:
                return start + found
    return 0
