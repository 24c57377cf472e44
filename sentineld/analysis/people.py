"""People's reviews, from CSV: a row for each change and reviewer."""

import csv
import io
import re
from typing import NamedTuple

from sentineld.errors import SentinelError

_COLUMNS = ("change", "reviewer", "flagged", "seconds", "real_issue")
_TRUTH = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_MOST_CHANGES = 1000
csv.field_size_limit(4 << 20)  # a change may be a long diff


class Change(NamedTuple):
    text: str
    intent: str
    is_real_issue: bool
    flagged: list[bool]
    seconds: list[float]


def read(text: str) -> list[Change]:
    rows, header = _table(text)
    changes: dict[tuple[str, str], Change] = {}
    for line, cells in rows:
        row = dict(zip(header, (cell.strip() for cell in cells), strict=False))
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]) or not row["change"]:
            raise SentinelError(
                f"Line {line} of the reviews needs a change, and one value for each of {', '.join(header)}."
            )
        key, is_real = (row["change"].replace("\r\n", "\n"), row.get("intent", "")), _truth(row, "real_issue", line)
        change = changes.setdefault(key, Change(*key, is_real, [], []))
        if change.is_real_issue != is_real:
            raise SentinelError(f"Line {line} of the reviews contradicts an earlier real_issue for the same change.")
        if not re.fullmatch(r"\d{1,9}([.,]\d{1,2})?|\d(\.\d+)?[eE]\+?0?\d", row["seconds"]):
            raise SentinelError(f"Line {line} of the reviews: seconds is {row['seconds']!r}. Write it as 1200 or 90.5.")
        change.flagged.append(_truth(row, "flagged", line))
        change.seconds.append(float(row["seconds"].replace(",", ".")))
    if not 0 < len(changes) <= _MOST_CHANGES:
        raise SentinelError(f"The reviews hold {len(changes):,} changes, and must hold from 1 to {_MOST_CHANGES:,}.")
    return list(changes.values())


def _table(text: str) -> tuple[list[tuple[int, list[str]]], list[str]]:
    """The rows under the header, with their line numbers. The header tells which separator is in use."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, cells) for cells in reader if any(cell.strip() for cell in cells)]
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(rows[:20]):
            header = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
            if set(_COLUMNS) <= set(header):
                return rows[index + 1 :], header[: max(n for n, name in enumerate(header) if name) + 1]
    raise SentinelError(f"The reviews must be UTF-8 CSV, with a header that names {', '.join(_COLUMNS)}.")


def _truth(row: dict[str, str], column: str, line: int) -> bool:
    if row[column].lower() not in _TRUTH:
        raise SentinelError(f"Line {line} of the reviews: {column} is {row[column]!r}. Write yes or no.")
    return _TRUTH[row[column].lower()]
