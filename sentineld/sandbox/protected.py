"""Undoes changes to protected files that the kernel could not prevent.

A path that does not exist cannot be made read-only without leaving a phantom file, and Landlock cannot protect
anything inside a writable folder. What is taken away is kept, in case the change was the owner's own.
"""

import contextlib
import fnmatch
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cord.paths import within_any
from cord.policy import Policy
from sentineld import paths
from sentineld.machine import repository_at

_LARGEST = 1024 * 1024


class _Saved(NamedTuple):
    content: bytes
    mode: int
    is_link: bool


Snapshot = dict[str, _Saved]


def snapshot(project: str, sensitive: Iterable[str], policy: Policy) -> Snapshot:
    files = set(filter(policy.is_protected, sensitive))
    if repository := repository_at(project):
        git = repository.git_folder
        files |= {f"{git}/config", f"{git}/commondir"}
        with contextlib.suppress(OSError):
            files |= {f"{git}/hooks/{name}" for name in os.listdir(f"{git}/hooks") if not name.endswith(".sample")}
    saved = {}
    for path in files:
        with contextlib.suppress(OSError):
            if os.path.islink(path):
                saved[path] = _Saved(os.fsencode(os.readlink(path)), 0, True)
            elif os.path.isfile(path) and (status := os.stat(path)):
                saved[path] = _Saved(
                    Path(path).read_bytes() if status.st_size < _LARGEST else b"", status.st_mode, False
                )
    return saved


def put_back(run_id: str, before: Snapshot, after: Snapshot, exempt: Iterable[str], policy: Policy) -> list[str]:
    """Returns a sentence for each file."""
    told, exempt = [], list(exempt)
    for path in sorted(before.keys() | after.keys()):
        old, new = before.get(path), after.get(path)
        if old == new or within_any(path, exempt) or not os.path.isdir(os.path.dirname(path)):
            continue
        is_config = os.path.basename(path).startswith("config") and "/.git/" in path and not (new and new.is_link)
        if is_config and _programs_named(new, policy) <= _programs_named(old, policy):
            continue
        try:
            kept = _move_aside(path, run_id) if new else ""
            if old and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path):
                _restore(path, old)
            told.append(f"It changed the protected file {path}. That was undone{kept}.")
        except OSError as error:
            told.append(f"It changed the protected file {path}, and that could not be undone: {error.strerror}.")
    return told


def _move_aside(path: str, run_id: str) -> str:
    folder = paths.state() / "set-aside" / run_id
    folder.mkdir(parents=True, exist_ok=True)
    kept = shutil.move(path, folder / f"{len(os.listdir(folder))}-{os.path.basename(path)}")
    return f"; its version is in {kept}"


def _restore(path: str, saved: _Saved) -> None:
    if saved.is_link:
        os.symlink(saved.content, path)
    else:
        with open(path, "xb") as file:
            file.write(saved.content)
            os.fchmod(file.fileno(), saved.mode & 0o777)


def _programs_named(saved: _Saved | None, policy: Policy) -> set[tuple[str, object]]:
    import pygit2

    with tempfile.NamedTemporaryFile(dir=paths.state()) as file:
        file.write(saved.content if saved else b"")
        file.flush()
        try:
            entries = {(entry.name.lower(), entry.raw_value) for entry in pygit2.Config(file.name)}
        except (pygit2.GitError, OSError, ValueError):
            return {("unreadable", saved)}
    return {entry for entry in entries if any(fnmatch.fnmatchcase(entry[0], key) for key in policy.git_code_keys)}
