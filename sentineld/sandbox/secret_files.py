"""Finds the files that a command must not read."""

import contextlib
import glob
import json
import os
import threading
import time
from collections import deque
from collections.abc import Iterable

from cord.policy import Policy
from sentineld import paths, storage
from sentineld.machine import repository_at

_MOST_IN_A_REPOSITORY, _MOST_ELSEWHERE, _MOST_CACHED = 5000, 300, 50_000  # folders
_MOST_FOLLOWED = 256
_NOT_FILES = ("/proc", "/sys", "/dev", "/run")
_SETTLED_NS = 100_000_000  # a change within one tick of the clock could leave a folder's times as they were
_listings: dict[str, tuple[object, list[str], list[str]]] = {}


def nearby(folder: str, policy: Policy) -> list[str]:
    """The secret and protected files in a folder that is not being watched, from the top down to a limit."""
    found, waiting = [], deque([folder] * (not folder.startswith(("/proc/", "/sys/"))))
    for _ in range(_MOST_IN_A_REPOSITORY if os.path.lexists(f"{folder}/.git") else _MOST_ELSEWHERE):
        if not waiting:
            break
        with contextlib.suppress(OSError):
            files, folders = _listing(waiting.popleft(), policy)
            found += files
            waiting += folders
    return found


def _listing(folder: str, policy: Policy) -> tuple[list[str], list[str]]:
    status = os.stat(folder)
    stamp = status.st_ino, status.st_ctime_ns, policy
    if (known := _listings.get(folder)) and known[0] == stamp:
        return known[1:]
    files, folders = [], []
    for entry in os.scandir(folder) if folder not in _NOT_FILES else ():
        if not entry.is_dir(follow_symlinks=False):
            files += [entry.path] * (policy.is_secret(entry.path) or policy.is_protected(entry.path))
        elif entry.name != ".git" and f"/{entry.name}" not in policy.caches:
            folders.append(entry.path)
    if len(_listings) > _MOST_CACHED:
        _listings.clear()
    if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
        _listings[folder] = stamp, files, folders
    return files, folders


def secret_files(files: Iterable[str], policy: Policy) -> list[str]:
    """The secrets of the home folder and among `files`. What HEAD holds is in .git too, so it cannot be hidden."""
    patterns = [pattern for secrets in (policy.secrets, *policy.added_secrets) for pattern in secrets.anchored]
    found = [
        path
        for pattern in patterns
        if not pattern.startswith(("/proc/", "/run/", "/var/run/"))
        for path in (_matches(pattern) if "*" in pattern else [pattern] * os.access(pattern, os.R_OK))
    ]
    found += [name for target, name in policy.aliases.items() if policy.is_secret(name) and os.path.exists(target)]
    for path in filter(policy.is_secret, files):
        if os.path.isfile(path) and not _is_in_a_virtualenv(path, policy):
            repository = repository_at(os.path.dirname(path))
            if not (repository and repository.is_as_committed(path)):
                found.append(path)
    return found


def _matches(pattern: str) -> list[str]:
    return glob.glob(pattern) if os.access(os.path.dirname(pattern.partition("*")[0]), os.F_OK) else []


def _is_in_a_virtualenv(path: str, policy: Policy) -> bool:
    """One named .env, so that all in it only seems secret."""
    above, found, inside = path.partition("/.env/")
    return bool(found) and not policy.is_secret(f"{above}/{inside}") and os.path.exists(f"{above}/.env/pyvenv.cfg")


class Followed:
    """Keeps a secret hidden when a command moves its folder to a place where it would not count as one."""

    def __init__(self) -> None:
        self._file = paths.state() / "moved-secrets.json"
        self._turn = threading.Lock()
        self._held: dict[str, dict[str, int]] = {}
        self._moved: dict[str, int] = {}
        with contextlib.suppress(OSError, ValueError):
            self._moved = json.loads(self._file.read_text())

    def hold(self, run_id: str, secrets: list[str]) -> None:
        """The kernel knows where an open file is, whatever is renamed above it."""
        held = {}
        for path in secrets[:_MOST_FOLLOWED]:
            with contextlib.suppress(OSError):
                held[path] = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        with self._turn:
            self._held[run_id] = held

    def release(self, run_id: str) -> None:
        try:
            self.moved()
        finally:
            with self._turn:
                for descriptor in self._held.pop(run_id, {}).values():
                    os.close(descriptor)

    def moved(self) -> list[str]:
        with self._turn:
            moved = {path: inode for path, inode in self._moved.items() if _inode(path) == inode}
            for path, descriptor in (item for held in self._held.values() for item in held.items()):
                now = os.readlink(f"/proc/self/fd/{descriptor}")
                if now != path and os.path.basename(now) == os.path.basename(path):
                    moved[now] = os.fstat(descriptor).st_ino
            if moved != self._moved:
                self._moved = moved
                storage.write_private(self._file, json.dumps(moved).encode())
            return list(moved)


def _inode(path: str) -> int | None:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return None
