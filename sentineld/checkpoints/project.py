"""One locked project's files: which are sensitive, and which each command changed."""

import stat
import threading

from cord.policy import Policy
from sentineld.checkpoints.tree import Changes, Tree, mode_of


class Project:
    def __init__(self, root: str, policy: Policy) -> None:
        self.root = root
        self.policy = policy
        self._turn = threading.RLock()
        self._tree = Tree(root, policy.caches.__contains__)
        self._sensitive: set[str] = set()
        self._running: dict[str, Changes] = {}

    def close(self) -> None:
        with self._turn:
            self._tree.close()

    def sensitive(self) -> list[str]:
        """The secret and the protected files."""
        with self._turn:
            self._refresh(list(self._running.values()))
            return [self.root + path for path in self._sensitive]

    def begin(self, run: str) -> None:
        with self._turn:
            self._refresh(list(self._running.values()))
            self._running[run] = {}

    def end(self, run: str) -> list[str]:
        with self._turn:
            changes = self._running.pop(run)
            self._refresh([changes])
            return sorted(path[1:] for path in changes)

    def _refresh(self, blamed: list[Changes]) -> None:
        changes = self._tree.refresh()
        for path, stamp in changes.items():
            full = self.root + path
            is_file = stamp and not stat.S_ISDIR(mode_of(stamp))
            if is_file and (self.policy.is_secret(full) or self.policy.is_protected(full)):
                self._sensitive.add(path)
            else:
                self._sensitive.discard(path)
        for run in blamed:
            run.update(changes)
