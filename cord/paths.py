"""Paths are compared by component, and matched against the lists in policy."""

import re
from collections.abc import Iterable

import re2


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


def within_any(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


class PathSet:
    """Patterns that each cover a path and all beneath it.

    One that starts with `/` or `~/` is anchored there, and any other matches at any depth. `*` stays within
    a component. A leading `!` makes an exception.
    """

    def __init__(self, patterns: Iterable[str], home: str) -> None:
        self.patterns = [re.sub(r"^(!?)~(?=/|$)", lambda m: m[1] + home.rstrip("/"), p) for p in patterns]
        self._covers = _compile(p for p in self.patterns if not p.startswith("!"))
        self._excepts = _compile(p[1:] for p in self.patterns if p.startswith("!"))

    def __contains__(self, path: str) -> bool:
        data = path.encode(errors="replace")
        return bool(self._covers.Match(data)) and not self._excepts.Match(data)

    @property
    def anchored(self) -> list[str]:
        return [pattern for pattern in self.patterns if pattern.startswith("/")]


def _compile(patterns: Iterable[str]) -> re2.Set:
    matcher = re2.Set.SearchSet()
    for pattern in patterns:
        body = "[^/]*".join(map(re2.escape, pattern.rstrip("/").split("*")))
        matcher.Add(f"{'^' if pattern.startswith('/') else '/'}{body}(?:/|$)".encode(errors="replace"))
    matcher.Compile()
    return matcher
