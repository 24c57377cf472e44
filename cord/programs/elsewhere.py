"""A command that runs on another machine or in a container, whose files CORD cannot see."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

from cord.effects import Effect, Kind
from cord.facts import Unsaved
from cord.programs.call import Call
from cord.shell.state import State

_HOME, _CWD = "/home/elsewhere", "/home/elsewhere/work"
_DESTRUCTIVE_RULES = ("catastrophe", "kill-everything", "fork-bomb", "lose-branch", "lose-stash", "lose-history")


class _Unseen:
    """A machine on which nothing is known to exist."""

    def resolve(self, path: str) -> str:
        return posixpath.normpath(path).replace("//", "/")

    def kind(self, path: str) -> None:
        return None

    text = repository = kind

    def entries(self, folder: str) -> list[str]:
        return []

    def size(self, path: str) -> int:
        return 0

    def digest(self, path: str) -> str:
        return ""

    def unsaved(self, path: str) -> list[Unsaved]:
        return []


@contextmanager
def elsewhere(call: Call, shared: bool) -> Iterator[None]:
    """What `call` runs within this happens over there. `shared` means a server, not a local container."""
    analysis, state = call.analysis, call.state
    here = analysis.machine, analysis.effects, analysis.written, analysis.folders, analysis.links, analysis.scripts
    analysis.machine, analysis.effects, analysis.written = _Unseen(), {}, {}
    analysis.folders, analysis.links, analysis.scripts = set(), {}, set()
    call.state = State(_CWD, None, {"HOME": _HOME, "PATH": "/usr/bin"}, out=state.out)
    was_elsewhere, analysis.is_elsewhere = analysis.is_elsewhere, True
    try:
        yield
    finally:
        analysis.is_elsewhere = was_elsewhere
        effects, call.state = analysis.effects, state
        analysis.machine, analysis.effects, analysis.written, analysis.folders, analysis.links, analysis.scripts = here
    for effect in effects:
        _carry_over(call, effect, shared)


def _carry_over(call: Call, effect: Effect, shared: bool) -> None:
    policy, kind = call.analysis.policy, effect.kind
    path = f"{effect.target}/{effect.pattern}".rstrip("/")
    is_scratch = effect.changes_files and (policy.is_scratch(effect.target) or path in policy.caches)
    is_output = not shared and path.removeprefix("/var/lib") in policy.outputs and not policy.is_vital(effect.target)
    destroys = (kind is Kind.DELETE and effect.how != "move") or (kind is Kind.WRITE and path in policy.devices)
    if is_scratch or (effect.changes_files and is_output):
        return
    if destroys or (kind is Kind.RISK and effect.how in _DESTRUCTIVE_RULES):
        call.remote("destroy")
    elif kind is Kind.RISK and policy.constitution.rules[effect.how].get("unconfined"):
        call.remote("destroy" if shared else "edit")
    elif kind in (Kind.REMOTE, Kind.RISK) or effect.how in ("fetched", "leak"):
        call.analysis.effects[effect] = None
    elif kind is Kind.SECRET and effect.how == "read" and not effect.target.startswith("$"):
        call.add(Kind.SECRET, f"{posixpath.basename(effect.target)} of another machine", "read")
    elif shared and (effect.changes_files or kind is Kind.PRIVILEGE or effect.how == "opaque"):
        call.remote("deploy")
