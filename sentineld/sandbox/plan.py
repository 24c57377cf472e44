"""What one command may see and change, whichever back end enforces it."""

import contextlib
import glob
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field

from cord.effects import Effect, Kind
from cord.paths import within, within_any
from cord.policy import Policy
from cord.scope import Lock, Scope
from sentineld.machine import repository_at
from sentineld.runs import Run

_NEAR_DEPTH, _NEAR_ENTRIES = 3, 3000
# These write a file where it is. Others make a new one beside it, and need its folder.
_IN_PLACE = frozenset({"a redirection", "tee", "touch", "cp", "dd", "curl", "wget", "truncate"})


@dataclass
class Plan:
    project: str
    writable: set[str] = field(default_factory=set)
    read_only: set[str] = field(default_factory=set)
    """Beats `writable` above it, as `writable` beats `read_only` above it."""
    pinned: set[str] = field(default_factory=set)
    """Writable folders that cannot be renamed, since that would get round a protected file within."""
    hidden: set[str] = field(default_factory=set)
    shown: set[str] = field(default_factory=set)
    """Readable, though inside a hidden folder."""
    sockets: set[str] = field(default_factory=set)
    loose: dict[str, set[str]] = field(default_factory=dict)
    """Folders that are writable only so that these names in them can be made or removed."""
    placeholders: list[str] = field(default_factory=list)
    """Empty files made for the command to write, which is tighter than opening their folder."""
    variables: set[str] = field(default_factory=set)
    """Secret variables that it may have."""


def nearby(folder: str, policy: Policy) -> list[str]:
    """The secret and protected files near the top of a folder that is not being watched."""
    found, waiting, seen = [], [(folder, 1)], 0
    while waiting and seen < _NEAR_ENTRIES:
        current, depth = waiting.pop(0)
        with contextlib.suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                seen += 1
                if not entry.is_dir(follow_symlinks=False):
                    found += [entry.path] * (policy.is_secret(entry.path) or policy.is_protected(entry.path))
                elif depth < _NEAR_DEPTH and entry.name != ".git" and f"/{entry.name}" not in policy.caches:
                    waiting.append((entry.path, depth + 1))
    return found


def secret_files(files: Iterable[str], policy: Policy) -> list[str]:
    """The secrets of the home folder and among `files`. One that git tracks is in .git too, so it cannot be hidden."""
    patterns = [pattern for secrets in (policy.secrets, *policy.added_secrets) for pattern in secrets.anchored]
    found = [
        path
        for pattern in patterns
        if not pattern.startswith(("/proc/", "/run/", "/var/run/"))
        for path in (glob.glob(pattern) if "*" in pattern else [pattern] * os.access(pattern, os.R_OK))
    ]
    for path in filter(policy.is_secret, files):
        repository = repository_at(os.path.dirname(path))
        if os.path.isfile(path) and not (repository and repository.is_tracked(path)):
            found.append(path)
    return found


def make_plan(run: Run, lock: Lock | None, policy: Policy, sensitive: list[str], cache: str) -> Plan:
    scope = lock.scope if lock else Scope()
    approved = run.verdict.effects if run.verdict.approval else ()
    secrets = (*scope.secrets, *(effect.target for effect in approved if effect.kind is Kind.SECRET))
    plan = Plan(run.project, variables={secret[1:] for secret in secrets if secret.startswith("$")})
    plan.writable = {path for path in (*policy.temp, *scope.paths, cache) if os.path.exists(path)}
    plan.sockets = {path for path in (*scope.paths, *secrets) if _is_socket(path)}
    for path in (policy.home, run.project):
        if path not in policy.temp and within_any(path, policy.temp) and not scope.covers_path(path):
            plan.read_only.add(path)

    _protect(plan, run, policy, sensitive)
    changes = [effect for effect in approved if effect.changes_files and effect.target]
    for effect in changes:
        _widen(plan, effect, scope, policy, run.is_opaque)
    released = [effect.target for effect in changes if effect.kind is Kind.DELETE or _names_one_path(effect)]
    plan.pinned = {path for path in plan.pinned if not within_any(path, released)}
    plan.read_only -= {
        p for p in plan.read_only if within_any(p, released) or (policy.is_protected(p) and _holds(p, released))
    }
    plan.read_only |= {path for path in policy.own if within_any(path, plan.writable) and os.path.exists(path)}

    # A secret that an approved command deletes or replaces has to be the real file.
    taken = [effect.target for effect in changes if effect.kind is Kind.DELETE or policy.is_secret(effect.target)]
    for path in secret_files(sensitive, policy):
        real = os.path.realpath(path)
        if real != policy.state and not within_any(real, (*secrets, *taken)):
            plan.hidden.add(real)
            if os.path.isdir(real):
                plan.shown |= {f"{real}/{name}" for name in os.listdir(real) if not policy.is_secret(f"{path}/{name}")}
                plan.shown |= {grant for grant in (*secrets, *taken) if within(grant, real) and os.path.exists(grant)}
    plan.hidden.add(policy.state)
    plan.writable -= plan.sockets
    return plan


def _names_one_path(effect: Effect) -> bool:
    return effect.how != "tree" and not effect.pattern


def _holds(folder: str, paths: list[str]) -> bool:
    return any(within(path, folder) for path in paths)


def _is_socket(path: str) -> bool:
    return path.startswith("/") and os.path.exists(path) and stat.S_ISSOCK(os.stat(path).st_mode)


def _protect(plan: Plan, run: Run, policy: Policy, sensitive: list[str]) -> None:
    # Repositories inside the project come and go, so theirs are checked afterwards instead (protected.py).
    files = [path for path in sensitive if policy.is_protected(path) and "/.git/" not in path]
    files += [path for path in policy.protected.anchored if within_any(path, plan.writable - set(policy.temp))]
    plan.pinned |= {os.path.dirname(path) for path in files}
    if repository := repository_at(run.project):
        git = repository.git_folder
        if within_any(git, plan.writable):
            with contextlib.suppress(OSError):
                os.mkdir(f"{git}/hooks")
        plan.pinned.add(git)
        files += [f"{git}/hooks", *(f"{run.project}/.git",) * os.path.isfile(f"{run.project}/.git")]
        files += [os.path.join(run.project, folder) for folder in repository.config("core.hooksPath")]
        writers = policy.sandbox["git_config_writers"]
        if not any(effect.by in writers for effect in run.verdict.effects):
            files.append(f"{git}/config")
    real = {os.path.realpath(path) for path in files if os.path.exists(path)} - {run.project}
    plan.read_only |= {path for path in real if within_any(path, plan.writable)}
    plan.pinned = {path for path in plan.pinned if is_writable(plan, path) and os.path.isdir(path)} - plan.writable


def is_writable(plan: Plan, path: str) -> bool:
    above = [folder for folder in plan.writable | plan.read_only if within(path, folder)]
    return bool(above) and max(above, key=len) not in plan.read_only


def _widen(plan: Plan, effect: Effect, scope: Scope, policy: Policy, is_opaque: bool) -> None:
    path = effect.target
    takes_the_root = path in scope.paths and effect.kind is Kind.DELETE
    if (scope.covers_path(path) and not takes_the_root) or policy.is_scratch(path):
        return
    if _is_socket(path):
        plan.sockets.add(path)
        return
    in_place = effect.kind is Kind.WRITE and effect.by in _IN_PLACE and effect.how != "tree"
    if in_place and is_opaque and not effect.pattern and not os.path.lexists(path):
        with contextlib.suppress(OSError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            os.chmod(path, 0o644)
            os.utime(path, (0, 0))
            plan.placeholders.append(path)
    stays = in_place or effect.pattern or effect.how in ("tree", "mode", "changes", "untracked", "ignored")
    if stays and os.path.exists(path):
        plan.writable.add(path)
        return
    folder, name = os.path.split(path)
    while not os.path.isdir(folder):
        folder, name = os.path.split(folder)
    plan.loose.setdefault(folder, set()).add(name)
