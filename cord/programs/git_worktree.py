"""The git commands that can throw away uncommitted work."""

import posixpath

from cord.programs.call import Call
from cord.programs.git import loses_branch, repository, root
from cord.shell import globs
from cord.shell.text import UNKNOWN, known


def _paths(call: Call, pathspecs: list[str]) -> list[str]:
    """Git matches a quoted glob itself, at any depth."""
    paths = []
    for spec in pathspecs:
        if spec.startswith(":"):
            spec = posixpath.join(root(call), spec[2:] if spec.startswith(":/") else "")
        paths.append(globs.blurred(spec) if globs.WILDCARD.search(spec) and not call.exists(spec) else spec)
    return paths + ([f"./{UNKNOWN}"] if "--pathspec-from-file" in call.options else [])


def _discard(call: Call, pathspecs: list[str]) -> None:
    for path in _paths(call, pathspecs):
        if call.is_folder(path) or not known(path) or path in call.analysis.globbed:
            _discard_all(call, path)
        else:
            call.write(path, "replace", follow=False)


def _discard_all(call: Call, path: str) -> None:
    if call.analysis.settings.get(f"stashed {root(call)}"):  # nothing is left to discard
        call.write(path, "tree")
    else:
        call.delete(path, "changes")


def checkout(call: Call) -> None:
    """Also `git switch`."""
    options, operands, found = call.options, call.operands, repository(call)
    if any(loses_branch(call, name) for name in options.values("-B")):
        call.risk("lose-branch")
    if options.dashes is not None:
        paths = operands[options.dashes :]
    elif call.name == "git switch" or options.any("-b", "-B") or not operands:
        paths = []
    else:
        first = operands[0]
        is_revision = known(first) and found is not None and found.is_revision(first)
        is_path = first in (".", ":/") or call.exists(first) or bool(globs.WILDCARD.search(first))
        paths = operands if is_path and not is_revision else operands[1:]
    if options.any("-p", "--ours", "--theirs") or not (paths or options.any("-f", "--pathspec-from-file")):
        call.write(root(call), "tree")
    else:
        _discard(call, paths or [root(call)])


def restore(call: Call) -> None:
    if "-p" not in call.options and ("-W" in call.options or "-S" not in call.options):
        _discard(call, call.operands)


def reset(call: Call) -> None:
    if call.options.any("--hard", "--merge"):
        _discard_all(call, root(call))
    elif "--keep" in call.options:
        call.write(root(call), "tree")


def clean(call: Call) -> None:
    options = call.options
    ways = ["ignored"] if "-X" in options else ["untracked", "ignored"] if "-x" in options else ["untracked"]
    for path in _paths(call, call.operands or ["."]):
        for how in ways if call.is_folder(path) or not known(path) else ["file"]:
            call.delete(path, how)


def remove(call: Call) -> None:
    if "--cached" not in call.options:
        for path in _paths(call, call.operands):
            call.delete(path, "sweep" if "-r" in call.options else "file")


def worktree(call: Call) -> None:
    verb, *rest = call.operands or ["list"]
    if verb != "list":
        call.write(call.state.text("git_folder"), "edit")
    if any(loses_branch(call, name) for name in call.options.values("-B")):
        call.risk("lose-branch")
    for path in rest[:1]:
        if verb == "remove" and "-f" in call.options:
            call.delete(path, "sweep")
        elif verb in ("add", "remove", "move"):
            call.write(path, "tree")
