from datetime import datetime

import pytest

from sentineld.audit.times import parse_time

NOW = datetime(2026, 1, 14, 12, 0)  # A Wednesday.


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2h", "2026-01-14 10:00"),
        ("-1h30m", "2026-01-14 10:30"),
        ("3 days ago", "2026-01-11 12:00"),
        ("an hour ago", "2026-01-14 11:00"),
        ("last week", "2026-01-07 12:00"),
        ("Yesterday", "2026-01-13 00:00"),
        ("yesterday 5pm", "2026-01-13 17:00"),
        ("monday", "2026-01-12 00:00"),
        ("9:15", "2026-01-14 09:15"),
        ("12am", "2026-01-14 00:00"),
        ("2026/01/02", "2026-01-02 00:00"),
        ("2026-01-02 03:04 UTC", "2026-01-02 03:04Z"),
        ("2026-01-02T03:04:05+02:00", "2026-01-02 01:04:05Z"),
        ("@1767225600", "2026-01-01 00:00Z"),
    ],
)
def test_spellings(text, expected):
    assert parse_time(text, NOW) == datetime.fromisoformat(expected).astimezone()


def test_a_day_can_count_to_its_end():
    assert parse_time("2026-01-02", NOW, end_of_day=True) == datetime(2026, 1, 2, 23, 59, 59, 999999).astimezone()


@pytest.mark.parametrize("text", ["", "soon", "5", "3 parsecs", "25:00", "99999999999y"])
def test_nonsense_gets_examples(text):
    with pytest.raises(ValueError, match="Try 2h"):
        parse_time(text, NOW)
