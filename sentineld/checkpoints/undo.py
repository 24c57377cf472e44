"""Works out what an undo would do. It never plans to overwrite a later edit."""

import re
import tempfile
from dataclasses import dataclass, field

from sentineld import paths
from sentineld.checkpoints import tree
from sentineld.checkpoints.history import ABSENT, Change, Command, Seen, Version
from sentineld.checkpoints.project import Project

_GIT_FOLDER = re.compile(r".*?/\.git(?=/|$)")
_LATER = "was changed afterwards"


@dataclass
class Plan:
    steps: list[Change] = field(default_factory=list)
    """From what is there now to what was there before."""
    stamps: dict[str, tree.Stamp] = field(default_factory=dict)
    left_alone: dict[str, str] = field(default_factory=dict)


def plan_undo(project: Project, commands: list[Command]) -> Plan:
    """`commands` are the latest first. Call it with the store caught up."""
    undo = Plan()
    now: dict[str, Seen | None] = {}
    target: dict[str, Version] = {}
    for command in commands:
        for change, seen in project.history.changes(command):
            path = change.path
            present = target.get(path) or (seen.version if seen else ABSENT)
            if path in undo.left_alone or (present == change.old and present.content is not None):
                continue
            if change.old.content is None or change.new.content is None:
                undo.left_alone[path] = "is not held: too large, unreadable, still changing, or the store was full"
            elif present == change.new or _same_index(project, path, present, change.new):
                now[path], target[path] = seen, change.old
            else:
                undo.left_alone[path] = _LATER

    _keep_repositories_whole(project, undo, target, min(command.time for command in commands))
    for path, version in sorted(target.items()):
        seen = now[path]
        if version != (seen.version if seen else ABSENT):
            undo.steps.append(Change(path, seen.version if seen else ABSENT, version))
            if seen:
                undo.stamps[path] = seen.stamp
    return undo


def _keep_repositories_whole(project: Project, undo: Plan, target: dict[str, Version], since: float) -> None:
    """Half of a change to .git would corrupt it, and later commits may need its new objects."""
    for folder in {
        found[0] for path in (*target, *undo.left_alone) if "/.git" in path and (found := _GIT_FOLDER.match(path))
    }:
        inside = [path for path in target if path == folder or path.startswith(f"{folder}/")]
        if conflicts := [path for path in undo.left_alone if path.startswith(f"{folder}/")]:
            undo.left_alone[folder] = f"is left whole, as {conflicts[0][1:]} {undo.left_alone[conflicts[0]]}"
            for path in conflicts:
                del undo.left_alone[path]
        else:
            others = (project.tree.get(path) for path in project.tree.beneath(folder) if path not in target)
            if not any(stamp and tree.changed_at(stamp) > since for stamp in others):
                continue
            inside = [path for path in inside if "/objects" in path and target[path] == ABSENT]
        for path in inside:
            del target[path]


def _same_index(project: Project, path: str, one: Version, other: Version) -> bool:
    """Whether two versions of git's index stage the same things."""
    if not path.endswith("/.git/index") or not (one.content and other.content):
        return False
    import pygit2

    def staged(content: bytes) -> list[tuple[object, object, int]]:
        with tempfile.NamedTemporaryFile(dir=paths.state()) as file:
            file.writelines(project.history.store.read(content))
            file.flush()
            return [(entry.path, entry.id, entry.mode) for entry in pygit2.Index(file.name)]

    try:
        return staged(one.content) == staged(other.content)
    except (pygit2.GitError, OSError):
        return False
