"""Archivers and compressors. Packing a file reads it; unpacking writes anywhere beneath a folder."""

import posixpath
import re

from cord.programs.call import Call
from cord.shell.text import UNKNOWN, derived

_TAR_VALUE_LETTERS = "bCfFgHIKLNTVX"
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|lz4|lzma|lz|br|Z)$")


def listed(call: Call, files: list[str]) -> list[str]:
    """The names in files that hold one a line."""
    return [name for file in files for name in re.split("[\n\0]", call.read(file, exactly=True)) if name]


def tar(call: Call) -> None:
    args = _dashed(call.args)
    program = call.analysis.policy.programs.find("tar")
    assert program
    options = program.grammar.parse(args)
    archive = options.last("-f", "-")
    is_remote = re.match(r"[\w.@-]+:", archive) and "--force-local" not in options
    for command in options.values("--to-command", "-I", "-F", "--rsh-command"):
        call.script(command)
    for action in options.values("--checkpoint-action"):
        if action.startswith("exec="):
            call.script(action[5:])
    folders = [""]
    for folder in options.values("-C")[:16]:
        folders.append(posixpath.join(folders[-1], folder))
    if options.any("-c", "-r"):
        # Each -C applies to the names after it.
        changes = [i for i, arg in enumerate(args) if re.match(r"-[a-zA-Z]*C|--dir", arg)][: len(folders) - 1]
        position = {arg: i for i, arg in enumerate(args)}
        for name in options.operands + listed(call, options.values("-T")):
            path = posixpath.join(folders[sum(i < position.get(name, len(args)) for i in changes)], name)
            call.read(path)
            if "--remove-files" in options:
                call.delete(path, "sweep")
        if is_remote:
            call.connect(archive, call.data)
        else:
            call.write(archive, "replace" if "-c" in options else "edit")
        return
    content = call.connect(archive) if is_remote else call.read(archive)
    if "--delete" in options:
        call.write(archive, "edit")
    elif "-x" in options and not options.any("-O", "--to-command"):
        call.write(folders[-1] or ".", "tree", derived(content))
        for member in options.operands:
            call.write(posixpath.join(folders[-1], member.lstrip("/")), "edit", derived(content))
        if options.any("-P", "--recursive-unlink"):
            call.risk("unbounded")


def _dashed(args: list[str]) -> list[str]:
    """`tar cfC a b` is `tar -c -f a -C b`."""
    if not args or args[0].startswith("-"):
        return args
    rest, words = args[:0:-1], []
    for letter in args[0][:32]:
        words.append(f"-{letter}")
        if letter in _TAR_VALUE_LETTERS and rest:
            words.append(rest.pop())
    return words + rest[::-1]


def zip_(call: Call) -> None:
    # Every word after -x or -i is a pattern, up to the next option.
    patterns, in_list = set(), False
    for arg in call.args:
        if arg.startswith("-"):
            in_list = arg in ("-x", "--exclude", "-i", "--include")
        elif in_list:
            patterns.add(arg)
    archive, *names = call.operands or ["-"]
    for name in [name for name in names if name not in patterns] + listed(call, ["-"] * ("-@" in call.options)):
        if "-d" not in call.options:
            call.read(name)
        if "-m" in call.options:
            call.delete(name, "sweep")
    call.write(archive, "edit")


def unzip(call: Call) -> None:
    content = call.read((call.operands or ["-"])[0])
    if not call.options.any("-l", "-t", "-p", "-c", "-v", "-z", "-Z"):
        call.write(call.options.last("-d", "."), "tree", derived(content))


def compress(call: Call) -> None:
    options = call.options
    for path in call.operands:
        content = derived(call.read(path))
        if path == "-" or options.any("-c", "-t", "-l"):
            continue
        if call.is_folder(path):
            call.write(path, "tree")
            continue
        result = _COMPRESSED.sub("", path) if _COMPRESSED.search(path) else path + options.last("-S", ".gz")
        call.write(options.last("-o", result), "replace" if "-f" in options else "edit", content)
        if "--rm" in options or not ("-k" in options or call.name.endswith(("zstd", "lz4", "brotli"))):
            call.delete(path, "move")


def patch(call: Call) -> None:
    options = call.options
    content = call.read(options.last("-i") or (call.operands[1:] or ["-"])[0])
    if named := options.values("-o") or call.operands[:1]:
        call.write(named[-1], "edit", derived(content))
    else:
        call.write(".", "tree", UNKNOWN)
        for name in re.findall(r"(?m)^\+\+\+ (\S+)", content)[:200] if options.last("-p").isdecimal() else ():
            call.write("/".join(name.split("/")[int(options.last("-p")[:3]) :]), "edit")
