"""Landlock rulesets. The daemon builds them, and the client only takes them on."""

import contextlib
import functools
import os
import stat
from collections.abc import Iterable

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from cord.paths import within

WRITE = (
    AccessFS.WRITE_FILE
    | AccessFS.TRUNCATE
    | AccessFS.REMOVE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.MAKE_DIR
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_SOCK
    | AccessFS.MAKE_FIFO
    | AccessFS.MAKE_SYM
    | AccessFS.REFER
)
_OF_FILES = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.RESOLVE_UNIX


@functools.cache
def version() -> int:
    return landlockpy.abi_version() if landlockpy.supported() else 0


def holds_unix_sockets() -> bool:
    return version() >= 9


def holds_signals() -> bool:
    return version() >= 6


def allow(ruleset: Ruleset, path: str, rights: AccessFS, holes: Iterable[str] = ()) -> bool:
    """Allow `rights` beneath `path`, except beneath `holes`. False if that left the folder itself out.

    Landlock has no way to deny, so on the way down to a hole each neighbour is allowed by name.
    """
    holes = [hole for hole in holes if within(hole, path)]
    with contextlib.suppress(OSError):
        mode = os.lstat(path).st_mode
        if not holes and not stat.S_ISLNK(mode):
            ruleset.allow_path(path, rights if stat.S_ISDIR(mode) else rights & _OF_FILES)
        elif path not in holes and stat.S_ISDIR(mode):
            for name in os.listdir(path):
                allow(ruleset, os.path.join(path, name), rights, holes)
    return not holes


def only_these_sockets(paths: Iterable[str]) -> int:
    """Rules that close every unix socket but these and the command's own."""
    handled = AccessFS.RESOLVE_UNIX | AccessFS.REFER
    with Ruleset(handled_fs=handled, handled_net=AccessNet.NONE, scoped=Scope.NONE) as ruleset:
        ruleset.allow_path("/", AccessFS.REFER)  # any ruleset would otherwise forbid moves between folders
        for path in paths:
            allow(ruleset, path, AccessFS.RESOLVE_UNIX)
        return os.dup(ruleset.fileno())
