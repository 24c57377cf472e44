"""Which of a project's files git could not bring back, without walking the project each time."""

import os
import threading
from collections.abc import Iterable

from cord.facts import Standing
from sentineld.machine import repository_at, repository_root

_MOST_TO_RECHECK = 1000


class Standings:
    def __init__(self, root: str) -> None:
        self._root = root
        self._turn = threading.Lock()
        self._status: dict[str, Standing] | None = None
        self._touched: set[str] = set()
        self._version: tuple[object, object] = (None, None)

    def touch(self, paths: Iterable[str]) -> None:
        with self._turn:
            if self._status is not None:
                self._touched.update(paths)
                if len(self._touched) > 10 * _MOST_TO_RECHECK:
                    self._status, self._touched = None, set()

    def current(self) -> dict[str, Standing]:
        """As `GitRepository.status` would answer, given that every change was passed to `touch`."""
        repository = repository_at(self._root)
        assert repository  # the caller found it
        with self._turn:
            touched, self._touched = self._touched, set()
            doubtful = {self._root + path for path in touched if not path.startswith("/.git/")}
            earlier, self._version = self._version, repository.version()
            rules_changed = any(path.endswith(("/.gitignore", "/info/exclude", "/.gitattributes")) for path in touched)
            if self._status is not None and earlier != self._version:
                doubtful |= self._status.keys() | repository.changed_since(earlier[0])
            is_simple = len(doubtful) <= _MOST_TO_RECHECK and not any(map(self._is_nested, doubtful))
            if self._status is None or rules_changed or not is_simple:
                self._status = repository.status()
                return dict(self._status)
            for path in doubtful:
                if os.path.isdir(path) and not os.path.islink(path):
                    if self._status.get(path) != "ignored":  # an ignored folder stands for all that is in it
                        self._status.pop(path, None)
                elif standing := repository.standing(path):
                    self._status[path] = standing
                else:
                    self._status.pop(path, None)
            return dict(self._status)

    def _is_nested(self, path: str) -> bool:
        return path == self._root or repository_root(path) != self._root
