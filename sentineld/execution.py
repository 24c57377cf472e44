"""One permitted command, from its verdict to its outcome entry."""

import contextlib
import functools
import os
import time

from cord.action import Action, Confinement
from cord.constitution import Decision
from cord.verdict import Verdict
from sentineld import callers
from sentineld.callers import Peer
from sentineld.guard import Guard
from sentineld.lock.store import Found
from sentineld.runs import Run
from sentineld.sandbox.plan import nearby

_MOST_FILES = 100


class Execution:
    def __init__(self, guard: Guard, peer: Peer, action: Action, found: Found, verdict: Verdict) -> None:
        self._guard, self._found = guard, found
        self._policy = guard.policies.for_project(found.project)
        self._project = guard.project(found.project) if found.lock else None
        self.is_nested = peer.mark is not None
        """Started by a gated command, whose sandbox it shares."""
        self.run = Run(
            verdict,
            action,
            found.project,
            callers.new_mark(found.project),
            lock=lambda: guard.find(found.project).lock,
            judge=functools.partial(guard.judge, found=found, caller=peer.caller, door="network"),
            record=guard.record,
        )
        self.stay = None
        if verdict.unconfined:
            self.run.action = action._replace(confinement=Confinement())
        elif not self.is_nested and action.confinement.writes:
            self.stay = guard.sandbox.enter(self.run, self._policy, self._sensitive(), _terminal(peer.caller.pid))
        if self._project:
            self._project.begin(verdict.id)
        if not self.is_nested:
            guard.sandbox.monitor.add(self.run)

    def _sensitive(self) -> list[str]:
        lock, project = self._found.lock, self._found.project
        others = [path for path in lock.scope.paths if path != project] if lock else [project]
        files = [file for folder in others if not folder.endswith("/.git") for file in nearby(folder, self._policy)]
        return files + (self._project.sensitive() if self._project else [])

    def finish(self, status: int | None, cpu_seconds: float = 0, peak_bytes: int = 0, stderr: str = "") -> list[str]:
        """Log the outcome, and return what the caller should be told. No status means that the client vanished."""
        run, sandbox = self.run, self._guard.sandbox
        run.ended = True
        undone = sandbox.leave(run, self.stay, self._policy, self._sensitive) if self.stay else []
        changed = (
            [path for path in self._project.end(run.verdict.id) if not path.startswith(".git/")]
            if self._project
            else []
        )
        outcome: dict[str, object] = {"status": status, "seconds": round(time.monotonic() - run.started, 3)}
        if changed or run.verdict.decision is not Decision.ALLOW:
            outcome |= {"files_changed": changed[:_MOST_FILES], "files_changed_count": len(changed)}
        if run.verdict.decision is not Decision.ALLOW:
            outcome |= {
                "processes": [
                    {"pid": pid, "parent": parent, "name": name} for pid, (parent, name) in run.processes.items()
                ],
                "peak_memory": max(run.peak_memory, peak_bytes),
                "cpu_seconds": cpu_seconds,
                "hosts_reached": list(run.hosts_reached),
            }
        if undone:
            outcome["protected_files"] = undone
        self._guard.record("outcome", id=run.verdict.id, project=run.project, **outcome)
        told = [*undone, *run.notes, *(message for _, message in run.refused.values())]
        return told + (sandbox.hints(run, self.stay, self._policy, stderr) if status and self.stay else [])


def _terminal(pid: int) -> str:
    for stream in range(3):
        with contextlib.suppress(OSError):
            if (path := os.readlink(f"/proc/{pid}/fd/{stream}")).startswith("/dev/pts/") and os.path.exists(path):
                return path
    return ""
