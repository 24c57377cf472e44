import os

import pytest

from sentineld.audit import AuditLog
from sentineld.keys import SigningKey


@pytest.fixture(autouse=True)
def throwaway_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)


@pytest.fixture
def open_log(throwaway_home):
    opened = []

    def open_one():
        opened.append(AuditLog(SigningKey.load(), lambda text: text.replace("hunter2", "[redacted]")))
        return opened[-1]

    yield open_one
    for log in opened:
        log.close()


@pytest.fixture
def record(open_log):
    """One daemon's life: start, log some commands, stop."""

    def run(count):
        log = open_log()
        for number in range(count):
            log.append({"kind": "verdict", "id": os.urandom(5).hex(), "command": f"echo {number}"})
        log.close()

    return run


@pytest.fixture
def small_segments(monkeypatch):
    """Four of `record`'s entries a segment."""
    monkeypatch.setattr("sentineld.audit.log.SEGMENT_BYTES", 700)
