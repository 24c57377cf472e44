"""Destruction is judged by what would be lost."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from cord.constitution import Finding
from cord.context import Context
from cord.effects import Effect, Kind
from cord.facts import Unsaved
from cord.paths import within

_TAKES = {"changes": "changed", "untracked": "untracked", "ignored": "ignored"}
_NAMED = 5


def is_destructive(effect: Effect) -> bool:
    return effect.kind is Kind.DELETE or (effect.kind is Kind.WRITE and effect.how == "replace")


def check_loss(effect: Effect, context: Context) -> Iterator[Finding]:
    policy, lock, path = context.policy, context.lock, effect.target
    finding = policy.constitution.finding
    if not path:
        yield finding("unbounded", effect)
        return
    in_scope = lock is not None and lock.scope.covers_path(path)
    if context.machine.kind(path) is None:
        return
    if lock and lock.strict:
        yield finding("strict-destruction", effect)
    if not in_scope and not within(context.project, path):
        if path in policy.temp and effect.pattern.strip("*/") == "":
            yield finding("temp-sweep", effect)
        return
    if not in_scope and effect.pattern:
        path = context.project
    inside = "/" + posixpath.relpath(path, context.project)
    if path in policy.history and effect.how not in _TAKES and not effect.pattern.endswith(".lock"):
        yield finding("lose-repository", effect)
        return

    lost = [item for item in context.machine.unsaved(path) if _takes(effect, item)]
    one_by_one = effect.how in ("file", "replace")
    recovery = context.recovery
    if any(item.standing == "repository" and not recovery.made(item.path) for item in lost) and effect.how != "move":
        yield finding("lose-repository", effect)
    elif effect.how == "move":
        return
    elif secrets := [item.path for item in lost if policy.is_secret(item.path) and not recovery.made(item.path)]:
        yield finding("lose-secret", effect, files=_describe(secrets, context))
    elif work := [item.path for item in lost if not recovery.made(item.path) and not one_by_one]:
        yield finding("lose-work", effect, files=_describe(work, context))
    elif unheld := [item.path for item in lost if not recovery.made(item.path) and not recovery.holds(item.path)]:
        yield finding("no-checkpoint", effect, files=_describe(unheld, context))
    elif effect.kind is Kind.DELETE or lost:
        yield finding("recoverable", effect)
    drops_tests = effect.how == "sweep" and posixpath.dirname(inside) == "/" and inside in policy.tests
    if drops_tests and lock and "delete" not in lock.intent.activities and not recovery.made(path):
        yield finding("delete-tests", effect)


def _takes(effect: Effect, item: Unsaved) -> bool:
    if effect.how in _TAKES and item.standing != _TAKES[effect.how]:
        return False
    if not effect.pattern:
        return True
    # `*/name` also matches at the top, and a match on a folder takes all that is in it.
    relative = item.path[len(effect.target.rstrip("/")) + 1 :]
    patterns = {effect.pattern, re.sub(r"^\*/", "", effect.pattern)}
    name = posixpath.basename(effect.pattern)
    return any(
        fnmatch.fnmatchcase(candidate, pattern) and fnmatch.fnmatchcase(posixpath.basename(candidate), name)
        for candidate in (relative[: end.start()] for end in re.finditer("/|$", relative))
        for pattern in patterns
    )


def _describe(paths: list[str], context: Context) -> str:
    names = ", ".join(posixpath.relpath(path, context.project) for path in sorted(paths)[:_NAMED])
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    size = sum(map(context.machine.size, paths))
    return f"{len(paths):,} file{'s' * (len(paths) != 1)}, {size:,} bytes: {names}{more}"
