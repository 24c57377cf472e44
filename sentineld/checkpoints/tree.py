"""Every path in a project, kept current by inotify.

- After `refresh`, the tree is as the disk was at some moment during that call.
- A folder that could not be watched is listed again on each refresh, and an overflow lists them all.
"""

import contextlib
import os
import stat
import struct
from collections.abc import Callable, Iterable, Iterator

from sentineld import inotify

_STAMP = struct.Struct("<IQqqQ")
_LATEST = (1 << 63) - 1  # a file can be dated beyond what 64 bits of nanoseconds hold
_EVENTS = (
    inotify.MODIFY
    | inotify.ATTRIB
    | inotify.CLOSE_WRITE
    | inotify.MOVED_FROM
    | inotify.MOVED_TO
    | inotify.CREATE
    | inotify.DELETE
    | inotify.EXCLUDE_UNLINKED
)

Stamp = bytes
"""What `lstat` says of a path, packed: when two are equal, the path has not changed."""
Changes = dict[str, Stamp | None]
"""The new stamp of each changed path, which is relative and starts with a slash. None when it is gone."""


def stamp(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return _STAMP.pack(status.st_mode, 0, 0, 0, status.st_ino)
    return _STAMP.pack(status.st_mode, status.st_size, status.st_mtime_ns & _LATEST, status.st_ctime_ns, status.st_ino)


def mode_of(stamp: Stamp) -> int:
    return int.from_bytes(stamp[:4], "little")


def size_of(stamp: Stamp) -> int:
    return int.from_bytes(stamp[4:12], "little")


def changed_at(stamp: Stamp) -> float:
    return int.from_bytes(stamp[20:28], "little") / 1e9


def inode_of(stamp: Stamp) -> bytes:
    return stamp[28:]


def is_shut(mode: int) -> bool:
    """Whether this is a folder that we cannot look into, and so seems empty."""
    return stat.S_ISDIR(mode) and mode & 0o500 != 0o500 and os.geteuid() != 0


class Tree:
    def __init__(self, root: str, left_out: Callable[[str], bool]) -> None:
        self.root = root
        self._left_out = left_out
        self._folders: dict[str, dict[str, Stamp]] = {}
        self._folder_of: dict[int, str] = {}
        self._watch_of: dict[str, int] = {}
        self._unwatched = {""}
        self._root_inode = 0
        self._inotify: inotify.Inotify | None = None
        with contextlib.suppress(OSError):
            self._inotify = inotify.Inotify()

    @property
    def descriptors(self) -> list[int]:
        """Readable when there is news."""
        return [self._inotify.descriptor] if self._inotify else []

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def get(self, path: str) -> Stamp | None:
        folder, _, name = path.rpartition("/")
        return self._folders.get(folder, {}).get(name)

    def beneath(self, folder: str) -> Iterator[str]:
        waiting = [folder]
        while waiting:
            folder = waiting.pop()
            for name in self._folders.get(folder, ()):
                yield (path := f"{folder}/{name}")
                if path in self._folders:
                    waiting.append(path)

    def refresh(self, rescan: Iterable[str] = ()) -> Changes:
        """`rescan` names paths to look at whatever inotify says: it misses writes through mmap and other links."""
        folders, paths, written, tops = set(self._unwatched), set[str](), set[str](), set(rescan)
        for event in self._inotify.drain() if self._inotify else ():
            if event.mask & inotify.OVERFLOW:
                tops.add("")
            elif (folder := self._folder_of.get(event.watch)) is None:
                continue
            elif event.mask & inotify.IGNORED:
                self._unwatch(folder)
                folders.add(folder)
            elif event.name:
                (written if event.mask & inotify.MODIFY else paths).add(f"{folder}/{event.name}")
        if (status := self._lstat("")) is None or status.st_ino != self._root_inode:
            self._root_inode = status.st_ino if status else 0
            self._unwatch("")
            self._folders.setdefault("", {})
            tops.add("")
        for top in tops & self._folders.keys():
            folders |= {top, *filter(self._folders.__contains__, self.beneath(top))}
        paths |= written | tops - {""}
        # Two writes within one tick of the clock leave the same stamp.
        changes: Changes = {path: self.get(path) for path in written}
        waiting: list[str] = []
        linked: set[bytes] = set()
        for path in sorted(paths):
            if path.rpartition("/")[0] in self._folders:
                self._update(path, status := self._lstat(path), changes, waiting)
                if status and status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and path in changes:
                    linked.add(inode_of(stamp(status)))
        for path in self._names_of(linked):  # inotify tells only of the name that was used
            self._update(path, self._lstat(path), changes, waiting)
        waiting += sorted(folders, reverse=True)
        while waiting:
            self._list(waiting.pop(), changes, waiting)
        return changes

    def _names_of(self, inodes: set[bytes]) -> list[str]:
        folders = self._folders.items() if inodes else ()
        return [f"{at}/{name}" for at, names in folders for name, seen in names.items() if inode_of(seen) in inodes]

    def _lstat(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self.root + path)
        except OSError:
            return None

    def _list(self, folder: str, changes: Changes, waiting: list[str]) -> None:
        if folder and folder not in self._folders:
            return
        self._watch(folder)  # before listing, so that nothing falls between the two
        gone = set(self._folders.setdefault(folder, {}))
        with contextlib.suppress(OSError), os.scandir(self.root + folder) as entries:
            for entry in entries if folder or not os.path.islink(self.root) else ():
                with contextlib.suppress(OSError):
                    self._update(f"{folder}/{entry.name}", entry.stat(follow_symlinks=False), changes, waiting)
                    gone.discard(entry.name)
        for name in gone:
            self._update(f"{folder}/{name}", None, changes, waiting)

    def _update(self, path: str, status: os.stat_result | None, changes: Changes, waiting: list[str]) -> None:
        folder, _, name = path.rpartition("/")
        entries = self._folders[folder]
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        new = None if status is None or (is_folder and self._left_out(path)) else stamp(status)
        if new == entries.get(name):
            return
        changes[path] = new
        if new is None:
            del entries[name]
        else:
            entries[name] = new
        if path in self._folders:  # it is gone, or another folder has its name, or its mode changed
            for inner in list(self.beneath(path)):
                changes[inner] = None
                self._drop(inner)
            self._drop(path)
        if is_folder and new:
            self._folders[path] = {}
            waiting.append(path)

    def _drop(self, folder: str) -> None:
        if self._folders.pop(folder, None) is not None:
            self._unwatch(folder)
            self._unwatched.discard(folder)

    def _watch(self, folder: str) -> None:
        """Always asks again: after an overflow, the watch on record may be that of a folder since replaced."""
        self._unwatched.add(folder)
        with contextlib.suppress(OSError):
            if self._inotify:
                watch = self._inotify.watch(self.root + folder, _EVENTS)
                # A folder that was renamed keeps its watch, which now belongs to the new name.
                self._watch_of.pop(self._folder_of.get(watch, "\0"), None)
                self._unwatch(folder)
                self._folder_of[watch], self._watch_of[folder] = folder, watch
                self._unwatched.discard(folder)

    def _unwatch(self, folder: str) -> None:
        if (watch := self._watch_of.pop(folder, None)) is not None and self._inotify:
            del self._folder_of[watch]
            self._inotify.forget(watch)
