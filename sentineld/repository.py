"""A git repository, read through libgit2, which runs no hook, filter or fsmonitor of the project's."""

import contextlib
import os
import stat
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

    def committed(self, path: str, commit: str = "HEAD") -> str:
        """The blob that a commit holds there; empty if none."""
        with self._reading():
            tree = self._repo.revparse_single(commit).peel(pygit2.Tree)
            return str(tree[path[len(self.root) :].lstrip("/")].id)
        return ""

    def is_as_committed(self, path: str) -> bool:
        with self._reading():
            if blob := self.committed(path):
                return blob == str(pygit2.hashfile(path))
        return False

    def has_object(self, name: str) -> bool:
        with self._reading():
            return name in self._repo
        return False

    def tips(self) -> list[str]:
        """The commits of HEAD and the local branches."""
        with self._reading():
            branches = self._repo.branches.local
            return list({str(self._repo.head.target), *(str(branches[name].target) for name in branches)})
        return []

    def is_ignored(self, path: str) -> bool:
        with self._reading():
            return self._repo.path_is_ignored(os.path.relpath(path, self.root) + "/" * os.path.isdir(path))
        return False

    def standing(self, file: str) -> Standing | None:
        """None when the last commit holds the file as it is, or it is gone."""
        if not os.path.lexists(file):
            return None
        if not self.is_tracked(file):
            return "ignored" if self.is_ignored(file) else "untracked"
        with self._reading():
            repo, name = self._repo, os.path.relpath(file, self.root)
            if not stat.S_ISREG(os.lstat(file).st_mode):
                return _standing(repo.status_file(name))
            committed = repo.head.peel(pygit2.Tree)[name].id
            return None if committed == repo.index[name].id == repo.hashfile(name) else "changed"
        return "changed"

    def version(self) -> tuple[object, object]:
        """The last commit and the index. While both stay, only a file that changes can change its standing."""
        with self._reading():
            index = os.stat(os.path.join(self._repo.path, "index"))
            return self._repo.head.target, (index.st_ino, index.st_ctime_ns)
        return None, object()

    def changed_since(self, commit: object) -> set[str]:
        """What is staged, and what differs between that commit and the last. The root stands for anything."""
        with self._reading():
            repo, last = self._repo, self._repo.head.peel(pygit2.Tree)
            repo.index.read(False)
            diffs = repo.index.diff_to_tree(last), repo[str(commit)].peel(pygit2.Tree).diff_to_tree(last)
            return {f"{self.root}/{delta.new_file.path}" for diff in diffs for delta in diff.deltas}
        return {self.root}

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
