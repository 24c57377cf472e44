"""The git commands that reach another repository."""

import posixpath
import re

from cord.programs.call import Call
from cord.programs.git import loses_branch, repository, root, setting
from cord.shell.text import UNKNOWN, known

_ADDRESS = re.compile(r"(?!file:)[\w+]+://|[^/]+:")
_MAIN_BRANCH = re.compile(r"(refs/heads/)?(main|master|trunk)")
_SHARED_BRANCH = re.compile(r"(refs/heads/)?(main|master|trunk|develop|prod\w*|release.*)")


def _current_branch(call: Call) -> str:
    found = repository(call)
    return found.branch() if found else ""


def _addresses(call: Call, name: str, pushing: bool) -> list[str]:
    if not name:
        keys = [f"branch.{_current_branch(call)}.remote"]
        keys = [f"branch.{_current_branch(call)}.pushRemote", "remote.pushDefault", *keys] if pushing else keys
        name = next((values[-1] for key in keys if (values := setting(call, key))), "origin")
    configured = (pushing and setting(call, f"remote.{name}.pushurl")) or setting(call, f"remote.{name}.url")
    if not configured and name == "origin" and (cloned := call.analysis.settings.get(f"origin of {root(call)}")):
        return [cloned]
    return configured or [name if "/" in name or ":" in name or call.is_folder(name) else UNKNOWN]


def _reach(call: Call, address: str, pushing: bool) -> None:
    if address.startswith("ext::"):
        call.script(address[5:])
    elif _ADDRESS.match(address) or not known(address):
        call.connect(address, sends=UNKNOWN if pushing else "")
    elif pushing:
        call.write(address.removeprefix("file://"), "edit")


def fetch(call: Call) -> None:
    """Also `pull`, `clone` and `ls-remote`."""
    found, operands = repository(call), call.operands
    if call.name == "git clone" and operands:
        _reach(call, operands[0], pushing=False)
        name = posixpath.basename(operands[0].rstrip("/").rpartition(":")[2]).removesuffix(".git")
        folder = (operands[1:] or [name])[0]
        origin = operands[0] if _ADDRESS.match(operands[0]) else call.locate(operands[0]).path
        call.analysis.settings[f"origin of {call.locate(folder).path}"] = origin or UNKNOWN
        call.write(folder, "tree", UNKNOWN)
        call.analysis.repositories.append(path := call.locate(folder).path)
        call.analysis.folders.add(path)
        return
    for spec in operands[1:]:
        is_forced, target = spec[:1] == "+" or call.options.any("-f", "--force"), spec.partition(":")[2]
        if is_forced and target and loses_branch(call, target.removeprefix("refs/heads/")):
            call.risk("lose-branch")
    for name in found.remotes() if found and "--all" in call.options else operands[:1] or [""]:
        for address in _addresses(call, name, pushing=False):
            _reach(call, address, pushing=False)


def push(call: Call) -> None:
    options = call.options
    name, *refspecs = call.operands or [options.last("--repo")]
    addresses = _addresses(call, name, pushing=True)
    for address in addresses:
        _reach(call, address, pushing=True)
    if all(address[:1] == "/" and call.locate(address).path in call.analysis.repositories for address in addresses):
        return  # the command itself made that repository
    targets = [spec.rpartition(":")[2].lstrip("+") for spec in refspecs] or ["HEAD"]
    shared = any(_SHARED_BRANCH.fullmatch(_current_branch(call) if t == "HEAD" else t) for t in targets)
    if options.any("-d", "--mirror", "--prune") or any(spec.startswith((":", "+:")) for spec in refspecs):
        call.remote("destroy")
    elif "-f" in options or any(spec[:1] == "+" for spec in refspecs) or (shared and "--force-with-lease" in options):
        call.risk("force-push")
    call.remote("push")
    if any(_MAIN_BRANCH.fullmatch(t) and t.removeprefix("refs/heads/") != _current_branch(call) for t in targets):
        call.remote("merge")


def remote(call: Call) -> None:
    verb, *rest = call.operands or ["list"]
    if verb in ("list", "get-url"):
        return
    if verb != "show":
        call.write(call.state.text("git_folder"), "edit")
    if verb in ("add", "set-url") and len(rest) > 1:
        call.analysis.settings[f"remote.{rest[0]}.url"] = rest[1]
    elif verb in ("show", "update", "prune") and "-n" not in call.args:
        for address in _addresses(call, "".join(rest[:1]), pushing=False):
            _reach(call, address, pushing=False)
