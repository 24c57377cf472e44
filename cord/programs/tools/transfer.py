"""ssh, and the programs that copy files to and from other machines."""

import posixpath
import re

from cord import hosts
from cord.programs.call import Call
from cord.programs.elsewhere import elsewhere
from cord.shell.parser import is_longer_than
from cord.shell.text import FETCHED, SECRET, UNKNOWN, derived, known

_REMOTE = re.compile(r"(?:rsync|scp|sftp)://([^/]*)(.*)|((?:[^/:@]*@)?(?:\[[^\]/]*\]|[^/:]+))::?(.*)", re.S)
_MOST_WORDS = 8000
"""A longer script for a server is not followed, and the owner is asked."""
_SETTING = re.compile(r"\s*(\w+)[\s=]+(.*)", re.S)


def _remote(text: str) -> tuple[str, str]:
    """The host, which is empty for a local path, and the path."""
    found = _REMOTE.match(text)
    return ("", text) if not found else (found[1], found[2]) if found[1] else (found[3] or "", found[4] or "")


def _ssh_settings(call: Call) -> dict[str, str]:
    """Apply the options that ssh, scp and sftp share, and return those given with -o."""
    settings = {found[1].lower(): found[2] for text in call.options.values("-o") if (found := _SETTING.match(text))}
    for key in ("proxycommand", "localcommand", "knownhostscommand"):
        if key in settings:
            Call(call.shell, call.state, call.name, [], UNKNOWN).script(re.sub("%[hp]", UNKNOWN, settings[key]))
    for jumps in (*call.options.values("-J"), settings.get("proxyjump", ""), settings.get("hostname", "")):
        for host in filter(None, jumps.split(",")):
            call.connect(host)
    return settings


def ssh(call: Call) -> None:
    options, program = call.options, call.analysis.policy.programs.find("ssh")
    if not call.operands or not program or options.any("-G", "-V", "-Q"):
        return
    host, later = call.operands[0], program.grammar.parse(call.operands[1:])  # options may follow the host too
    for name, values in later.given.items():
        options.given.setdefault(name, []).extend(values)
    settings = _ssh_settings(call)
    command = " ".join(later.operands) or settings.get("remotecommand", "")
    call.connect(host, call.data if SECRET in call.data or call.stdin != UNKNOWN else "")
    opens = any(re.match(r"(\*|0\.0\.0\.0|):", forward) for forward in options.values("-L", "-D"))
    if opens or options.any("-R", "-g", "-w") or "remoteforward" in settings:
        call.risk("expose")
    if command or call.stdin != UNKNOWN:
        if hosts.split(host)[0] == "localhost" and "-p" not in options:
            call.risk("escape")
        if is_longer_than(command or call.stdin, _MOST_WORDS):
            call.risk("ask")
        else:
            with elsewhere(call, shared=True):
                call.script(command or call.stdin, stdin=None if command else UNKNOWN)
    call.prints(derived(FETCHED))


def _fetch(call: Call, source: str) -> str:
    host, path = _remote(source)
    if not host:
        return derived(call.read(path))
    with elsewhere(call, shared=True):
        content = call.read(re.sub("^~(?=/)", call.state.text("HOME"), path))
    return derived(content, call.connect(host))


def _upload(call: Call, host: str, path: str, content: str) -> None:
    call.connect(host, content)
    if hosts.split(host)[0] != "localhost" and not call.analysis.policy.is_scratch(posixpath.normpath(path)):
        call.remote("deploy")


def _copy(call: Call, mirrors: bool = False) -> None:
    *sources, target = call.operands
    host, folder = _remote(target)
    for source in sources:
        content, (origin, path) = _fetch(call, source), _remote(source)
        if host:
            _upload(call, host, folder, content)
            if mirrors and not call.analysis.policy.is_scratch(posixpath.normpath(folder)):
                call.remote("destroy")
            continue
        is_tree = path.endswith("/") or not known(path) or (mirrors if origin else call.is_folder(path))
        into = is_tree or len(sources) > 1 or folder.endswith("/") or call.is_folder(folder)
        destination = posixpath.join(folder, posixpath.basename(path)) if into else folder
        if mirrors and (is_tree or call.is_folder(destination)):
            _mirror(call, "" if origin else path, destination)
        keeps = call.options.any("--ignore-existing", "--backup")
        call.write(destination, "tree" if is_tree else "edit" if keeps else "replace", content)


def _mirror(call: Call, source: str, destination: str) -> None:
    """The destination loses what it holds, except for names that are plainly excluded."""
    excluded = {name.strip("/") for name in call.options.values("--exclude")}
    path, pattern = call.locate(destination)
    is_ours = path == call.analysis.project or path.startswith(call.analysis.project + "/")
    if source and call.locate(source) == (path, ""):
        return
    if excluded and is_ours and not pattern and "--delete-excluded" not in call.options:
        for name in call.analysis.machine.entries(path):
            if name not in excluded:
                call.delete(posixpath.join(path, name), "sweep")
    else:
        call.delete(destination.rstrip("/") + "/." if destination else "", "sweep")


def scp(call: Call) -> None:
    _ssh_settings(call)
    if len(call.operands) > 1:
        _copy(call)


def rsync(call: Call) -> None:
    options = call.options
    for shell in options.values("-e"):
        if not re.fullmatch(r"ssh(\s[^;&|`$]*)?", shell) or "command" in shell.lower():
            Call(call.shell, call.state, call.name, [], UNKNOWN).script(f"{shell} {UNKNOWN}")
    for command in options.values("--rsync-path"):
        with elsewhere(call, shared=True):
            call.script(command)
    if len(call.operands) < 2 or "--list-only" in options:
        for host, _ in map(_remote, call.operands):
            if host:
                call.connect(host)
        return
    _copy(call, mirrors=options.any("--delete", "--delete-excluded"))
    for host, path in map(_remote, call.operands[:-1] if "--remove-source-files" in options else ()):
        if host:
            call.remote("destroy")
        else:
            call.delete(path, "sweep")


def sftp(call: Call) -> None:
    """Also ftp and lftp, whose commands are much the same."""
    options = call.options
    _ssh_settings(call)
    host = (call.operands or [UNKNOWN])[0]
    call.connect(host)
    script = "\n".join([call.read(options.last("-b", "-"), exactly=True), *options.values("-e")])
    for verb, *words in filter(None, map(str.split, re.split("[;\n]", script)[:200])):
        paths = [word for word in words if not word.startswith("-")]
        if verb.startswith("!"):
            call.script(" ".join([verb[1:], *words]), stdin=UNKNOWN)
        elif verb == "open" and paths:
            call.connect(host := paths[-1])
        elif verb.lstrip("-") in ("rm", "mrm", "rmdir", "delete", "mdelete") or "--delete" in words:
            call.remote("destroy")
        elif paths and (verb in ("put", "mput", "reput") or (verb == "mirror" and "-R" in words)):
            _upload(call, host, paths[-1] if len(paths) > 1 else "", derived(call.read(paths[0])))
        elif paths and verb in ("get", "mget", "reget"):
            local = paths[1] if len(paths) > 1 else posixpath.basename(paths[0])
            call.write(local, "edit", _fetch(call, f"{host.partition(':')[0]}:{paths[0]}"))


def rclone(call: Call) -> None:
    """A remote is a name in rclone's configuration, so its host is unknown."""
    verb, *paths = call.operands or [""]
    copies = verb in ("copy", "copyto", "copyurl", "move", "moveto", "sync", "bisync", "rcat")
    removes = verb in ("delete", "deletefile", "purge", "rmdir", "rmdirs", "cleanup", "dedupe")
    for position, text in enumerate(paths):
        is_remote, is_target = bool(_remote(text)[0]), copies and position == len(paths) - 1
        if is_remote:
            call.connect(text if "://" in text else UNKNOWN, call.data if is_target else "")
        elif (copies and not is_target) or verb == "cat":
            call.read(text)
        if removes or (verb.endswith("sync") if is_target else verb.startswith("move")):
            call.remote("destroy") if is_remote else call.delete(text, "sweep")
        if is_target:
            call.remote("data") if is_remote else call.write(text, "tree")
