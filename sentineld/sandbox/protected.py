"""Which files decide what runs later, and what they hold now."""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cord.policy import Policy
from sentineld import paths
from sentineld.machine import repository_at

_LARGEST = 256 << 20
_MOST_CACHED = 4096
_SETTLED_NS = 100_000_000  # a change within one tick of the clock could leave a file's times as they were


class Version(NamedTuple):
    blob: str
    """The name that git would give its content. Empty for a file too large to keep."""
    mode: int
    size: int


Snapshot = dict[str, Version]
_versions: dict[str, tuple[object, Version]] = {}


def is_loaded(path: str, places: Iterable[str], policy: Policy) -> bool:
    """Whether it is protected, and lies where a tool would look for it."""
    if not policy.is_protected(path):
        return False
    parts, names = path.split("/"), policy.sandbox["loaded_from_the_top"]
    folders = ["/".join(parts[:index]) for index, part in enumerate(parts) if part in names]
    is_added = any(path in added for added in policy.added_protected)
    return is_added or not folders or "/.git/" in path or any(place in folders for place in places)


def hook_folders(project: str) -> list[str]:
    """Those that core.hooksPath names."""
    repository = repository_at(project)
    named = repository.config("core.hooksPath") if repository else []
    folders = {os.path.realpath(os.path.join(project, os.path.expanduser(folder))) for folder in named}
    return [folder for folder in folders if not project.startswith(folder.rstrip("/") + "/") and folder != project]


def git_files(git: str) -> Iterator[str]:
    """Those of a git folder, of its worktrees, and of its submodules at any depth."""
    yield from (f"{git}/{name}" for name in ("config", "config.worktree", "commondir"))
    yield from hooks_in(f"{git}/hooks")
    waiting = [*_folders_in(f"{git}/worktrees"), *_folders_in(f"{git}/modules")]
    while waiting:
        if os.path.lexists(f"{(folder := waiting.pop())}/HEAD"):
            yield from git_files(folder)
        else:  # a submodule's name may hold slashes
            waiting += _folders_in(folder)


def hooks_in(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder) if not name.endswith(".sample")]
    except OSError:
        return []


def _folders_in(folder: str) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def copies() -> Path:
    return paths.state() / "protected"


def snapshot(files: Iterable[str]) -> Snapshot:
    """Each version is also copied, so that it can be brought back."""
    found = {}
    for path in files:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                found[path] = _version(path, status)
    return found


def _version(path: str, status: os.stat_result) -> Version:
    stamp = status.st_ino, status.st_ctime_ns, status.st_size
    if (known := _versions.get(path)) and known[0] == stamp:
        return known[1]
    try:
        version = Version(_keep(path, status), status.st_mode, status.st_size)
    except OSError:  # unreadable or too large, so its time must stand for its content
        return Version("", status.st_mode, status.st_ctime_ns)
    if len(_versions) > _MOST_CACHED:
        _versions.clear()
    if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
        _versions[path] = stamp, version
    return version


def _keep(path: str, status: os.stat_result) -> str:
    if status.st_size > _LARGEST:
        raise OSError("too large")
    if stat.S_ISLNK(status.st_mode):
        content = os.fsencode(os.readlink(path))
    else:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(status.st_size + 1) or b""
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    if not (copies() / blob).exists():
        copies().mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=copies(), delete=False) as draft:
            draft.write(content)
        os.replace(draft.name, copies() / blob)
    return blob


def forget_copies() -> None:
    _versions.clear()
    shutil.rmtree(copies(), ignore_errors=True)
