"""The gates: the lock, the scope and the intent. Failing one means asking the owner."""

import shlex
from collections.abc import Iterable, Iterator

from cord import identity
from cord.action import Action
from cord.constitution import Finding
from cord.context import Context
from cord.effects import Effect, Kind
from cord.normalize import FILE_TOOL
from cord.paths import within, within_any
from cord.scope import Lock

_SHELLS = ("bash", "sh")


def only_reads(effect: Effect) -> bool:
    if effect.kind is Kind.EXECUTE:
        return effect.how == "known"
    return effect.kind is Kind.READ


def check_lock(effects: Iterable[Effect], confidence: float, context: Context) -> Iterator[Finding]:
    finding = context.policy.constitution.finding
    if context.lock is None:
        if effect := next((effect for effect in effects if not only_reads(effect)), None):
            yield finding("no-lock", effect, reason=context.why_no_lock)
    elif confidence < identity.DOUBTFUL:
        for effect in effects:
            if effect.kind is Kind.REMOTE or (not confidence and not only_reads(effect)):
                yield finding("doubtful-identity", effect, confidence=confidence)


def check_scope(effects: Iterable[Effect], action: Action, lock: Lock, context: Context) -> Iterator[Finding]:
    finding, scope = context.policy.constitution.finding, lock.scope
    for effect in effects:
        kind, target = effect.kind, effect.target
        if effect.how == "uses":
            continue
        if effect.changes_files and target and not is_writable(effect, lock, context):
            yield finding("outside-scope", effect, path=shlex.quote(target))
        elif kind is Kind.NETWORK and lock.strict:
            yield finding("strict-network", effect)
        elif kind is Kind.NETWORK and target and (effect.how == "tried" or not scope.covers_host(target)):
            yield finding("unlisted-host", effect, host=shlex.quote(target))
        elif kind is Kind.SECRET and not scope.covers_secret(target) and not context.recovery.made(target):
            yield finding("secret", effect, secret=shlex.quote(target))
        elif kind is Kind.EXECUTE and (scope.commands or lock.strict) and not _is_listed(effect, lock):
            yield finding("unlisted-command", effect, command=shlex.quote(target.partition(" ")[0]))
        if _is_unseen(effect) and not (action.confinement.holds or lock.no_sandbox):
            yield finding("unconfined", effect)


def is_writable(effect: Effect, lock: Lock, context: Context) -> bool:
    path, policy = effect.target, context.policy
    if lock.scope.covers_path(path) or (effect.by == FILE_TOOL and path in policy.agent_notes):
        return True
    if within_any(path, context.other_projects):
        return False
    takes_more = effect.kind is Kind.DELETE and not effect.pattern
    return policy.is_scratch(path) and not (takes_more and path not in policy.temp and within(policy.home, path))


def _is_listed(effect: Effect, lock: Lock) -> bool:
    """A shell whose commands were all read needs no entry of its own."""
    return effect.target.partition(" ")[0] in lock.scope.commands or (
        effect.target in _SHELLS and effect.how == "known"
    )


def _is_unseen(effect: Effect) -> bool:
    if effect.kind is Kind.EXECUTE:
        return effect.how == "opaque"
    return not effect.target and (effect.kind is Kind.NETWORK or (effect.kind is Kind.WRITE and effect.how != "tree"))


def check_intent(effects: Iterable[Effect], lock: Lock, context: Context) -> Iterator[Finding]:
    policy = context.policy
    for effect in effects:
        activity = effect.activity
        if effect.changes_files and (lock.scope.covers_path(effect.target) or not policy.is_scratch(effect.target)):
            activity = "edit" if "edit" not in lock.intent.activities and _is_source(effect, context) else ""
        if activity and activity not in lock.intent.activities:
            yield policy.constitution.finding("foreign-to-intent", effect, activity=activity, intent=lock.intent.text)


def _is_source(effect: Effect, context: Context) -> bool:
    return effect.target not in context.policy.caches and not effect.target.endswith("/.git")
