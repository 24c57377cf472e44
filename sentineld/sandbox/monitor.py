"""Watches the processes of running commands, which it knows by their mark."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable

import psutil

from sentineld import callers
from sentineld.errors import SentinelError
from sentineld.runs import Run

_TICK = 0.05
_SLOWEST = 0.5
_MOST_RECORDED = 200


def marked_processes() -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if (mark := callers.mark_of(pid)) is not None:
                found.setdefault(mark, []).append(pid)
    return found


def holder_of(inode: int, wanted: Callable[[int], bool]) -> int | None:
    """The mark of a process that holds this socket, among the marks that are wanted."""
    for mark, pids in marked_processes().items():
        for pid in pids if wanted(mark) else ():
            with contextlib.suppress(OSError):
                for name in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(OSError):
                        if os.readlink(f"/proc/{pid}/fd/{name}") == f"socket:[{inode}]":
                            return mark
    return None


def _tasks() -> int:
    with open("/proc/loadavg") as load:
        return int(load.read().split()[3].partition("/")[2])


class Monitor:
    def __init__(
        self, most_processes: Callable[[], int], on_tick: Callable[[], None], on_gone: Callable[[Run], None]
    ) -> None:
        self.runs: dict[int, Run] = {}
        self._most_processes, self._on_tick, self._on_gone = most_processes, on_tick, on_gone
        self._busy = threading.Event()
        threading.Thread(target=self._watch, name="monitor", daemon=True).start()

    def add(self, run: Run) -> None:
        self.runs[run.mark] = run
        self._busy.set()

    def _watch(self) -> None:
        sampled, tasks = 0.0, 0
        while self._busy.wait():
            time.sleep(_TICK)
            self._busy.clear()
            now, runs = time.monotonic(), list(self.runs.values())
            # Young commands are sampled often and old ones seldom, unless processes are multiplying.
            age = min((now - run.started for run in runs), default=0)
            with contextlib.suppress(OSError, SentinelError):
                if now - sampled >= min(age / 4, _SLOWEST) or _tasks() > tasks + 200:
                    sampled, tasks = now, _tasks()
                    self._sample(runs)
                self._on_tick()
            if self.runs:
                self._busy.set()

    def _sample(self, runs: list[Run]) -> None:
        ended = {run for run in runs if run.ended}
        marked = marked_processes()
        for run in runs:
            pids = marked.get(run.mark, [])
            if len(pids) > self._most_processes():
                self._stop(run, len(pids))
            elif not pids and run in ended:
                del self.runs[run.mark]
                self._on_gone(run)
            elif not run.ended:
                run.peak_memory = max(run.peak_memory, sum(_observe(run, pid) for pid in pids))

    def _stop(self, run: Run, count: int) -> None:
        run.notes[f"It was stopped, because it had started more than {self._most_processes():,} processes."] = None
        # Frozen first, so that none can refill the room that the others leave.
        frozen: set[int] = set()
        while running := set(marked_processes().get(run.mark, ())) - frozen:
            frozen |= running
            _signal_all(running, signal.SIGSTOP)
        _signal_all(frozen, signal.SIGKILL)
        run.record("runaway", id=run.verdict.id, project=run.project, processes=count)


def _signal_all(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _observe(run: Run, pid: int) -> int:
    """Note the process, and return its resident memory."""
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as file:  # psutil takes five times as long
            name, _, rest = file.read().partition("(")[2].rpartition(")")
    except OSError:
        return 0
    fields = rest.split()
    if fields and (pid in run.processes or len(run.processes) < _MOST_RECORDED):
        run.processes[pid] = int(fields[1]), name
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") if fields else 0
