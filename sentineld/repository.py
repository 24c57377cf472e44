"""A git repository, read through libgit2, which runs no hook, filter or fsmonitor of the project's."""

import contextlib
import os
import threading
from collections.abc import Iterator

import pygit2
from pygit2.enums import FileStatus, RepositoryOpenFlag

from cord.facts import Standing

_FAILURES = (pygit2.GitError, KeyError, ValueError, OSError)


class GitRepository:
    """Whatever libgit2 cannot read is answered in the way that assumes the most would be lost."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._turn = threading.RLock()
        self._git: pygit2.Repository | None = None
        self.git_folder = os.path.join(root, ".git")
        with contextlib.suppress(*_FAILURES):
            self._git = pygit2.Repository(root, RepositoryOpenFlag.NO_SEARCH)
            self.git_folder = os.path.realpath(self._git.path)
            with open(os.path.join(self.git_folder, "commondir")) as pointer:
                self.git_folder = os.path.realpath(os.path.join(self.git_folder, pointer.read().strip()))

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        with self._turn, contextlib.suppress(*_FAILURES):
            yield

    @property
    def _repo(self) -> pygit2.Repository:
        if self._git is None:
            raise pygit2.GitError("unreadable")
        return self._git

    def branch(self) -> str:
        with self._reading():
            return self._repo.head.shorthand
        return ""

    def config(self, key: str) -> list[str]:
        with self._reading():
            return [value or "" for value in self._repo.config.get_multivar(key)]
        return []

    def remotes(self) -> list[str]:
        with self._reading():
            return [name for name in self._repo.remotes.names() if name]
        return []

    def is_revision(self, name: str) -> bool:
        with self._reading():
            self._repo.revparse_single(name)
            return True
        return False

    def is_unmerged(self, branch: str) -> bool:
        with self._reading():
            repo, own = self._repo, f"refs/heads/{branch}"
            if own not in repo.references:
                return False
            walk = repo.walk(repo.references[own].peel(pygit2.Commit).id)
            for prefix in ("heads", "remotes", "tags"):
                for name in repo.references:
                    if name != own and name.startswith(f"refs/{prefix}/"):
                        with contextlib.suppress(*_FAILURES):
                            walk.hide(repo.references[name].peel(pygit2.Commit).id)
            return next(walk, None) is not None
        return True

    def stashes(self) -> int:
        with self._reading():
            return len(self._repo.listall_stashes())
        return 1

    def is_tracked(self, path: str) -> bool:
        with self._reading():
            self._repo.index.read(False)
            return os.path.relpath(path, self.root) in self._repo.index
        return False

    def is_ignored(self, path: str) -> bool:
        with self._reading():
            return self._repo.path_is_ignored(os.path.relpath(path, self.root) + "/" * os.path.isdir(path))
        return False

    def standing(self, file: str) -> Standing | None:
        """None when the last commit holds the file as it is."""
        with self._reading():
            return _standing(self._repo.status_file(os.path.relpath(file, self.root)))
        return "ignored" if self.is_ignored(file) else "untracked"

    def status(self) -> dict[str, Standing]:
        """Each file that the last commit does not hold as it is. An ignored folder is one entry."""
        with self._reading():
            found = self._repo.status(ignored=True).items()
            return {f"{self.root}/{name}".rstrip("/"): kind for name, flags in found if (kind := _standing(flags))}
        return {self.root: "changed"}


def _standing(flags: int) -> Standing | None:
    if flags & FileStatus.IGNORED:
        return "ignored"
    return "untracked" if flags & FileStatus.WT_NEW else "changed" if flags else None
