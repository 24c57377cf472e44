"""The projects whose checkpoints are being kept."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable

from cord.policy import Policy
from sentineld.checkpoints.project import Project
from sentineld.checkpoints.store import Store, database_file
from sentineld.errors import SentinelError

_MOST_OPEN = 12


class Projects:
    def __init__(self, base: Callable[[], Policy], policy_for: Callable[[str], Policy]) -> None:
        self._base, self._policy_for = base, policy_for
        self._open: dict[str, Project] = {}
        self._turn = threading.RLock()

    @functools.cached_property
    def store(self) -> Store:
        return Store(lambda: self._base().checkpoints)

    def get(self, root: str) -> Project:
        policy = self._policy_for(root)
        with self._turn:
            project = self._open.pop(root) if root in self._open else Project(root, policy, self.store)
            self._open[root] = project
            idle = [other for other in self._open.values() if other.is_idle]
            if len(self._open) > _MOST_OPEN and idle[:-1]:
                self._open.pop(idle[0].root).close()
        if project.policy is not policy:
            project.use(policy)
        return project

    def resume(self) -> None:
        """Open each project in which a crash cut an undo short, which finishes it."""
        if os.path.exists(database_file()):
            with self.store.transaction() as db:
                roots = db.execute(
                    "SELECT root FROM commands JOIN projects USING (project) WHERE unfinished"
                ).fetchall()
            for (root,) in roots:
                with contextlib.suppress(SentinelError, OSError):  # its next command will report it
                    self.get(os.fsdecode(root)).save()
