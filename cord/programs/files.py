"""The coreutils that copy, move, link and make files."""

import posixpath
import re

from cord.effects import Kind
from cord.programs.call import Call
from cord.shell.text import UNKNOWN, derived, known


def _pairs(call: Call) -> list[tuple[str, str]]:
    """Each source, with the path that it will have."""
    options, sources = call.options, list(call.operands)
    if not (target := options.last("-t")):
        target = sources.pop() if len(sources) > 1 else "."
    into = "-t" in options or len(sources) > 1 or target.endswith("/") or call.is_folder(target)
    if "-T" in options or not into or ("-n" in options and call.name == "ln" and not target.endswith(("/", "."))):
        return [(source, target) for source in sources]
    return [(source, posixpath.join(target, posixpath.basename(source.rstrip("/")))) for source in sources]


def _how(call: Call) -> str:
    return "edit" if call.options.any("--no-clobber", "--backup") else "replace"


def copy(call: Call) -> None:
    if "--directory" in call.options:
        return mkdir(call)
    for source, destination in _pairs(call):
        if call.options.any("--symbolic-link", "--link"):
            call.analysis.links[call.locate(destination, follow=False).path] = call.locate(source).path
        content = "" if source == "/dev/null" else call.read(source, exactly=source.endswith(".sh"))
        call.write(destination, "tree" if call.is_folder(source) or not known(source) else _how(call), content)
    return None


def move(call: Call) -> None:
    for source, destination in _pairs(call):
        content = call.read(source, exactly=source.endswith(".sh"))
        if destination.startswith("/dev/null"):
            call.delete(source, "sweep")
        else:
            call.delete(source, "move")
            call.write(destination, _how(call) if known(source) else "tree", content, follow=False)
            if call.is_folder(source):
                call.analysis.folders.add(call.locate(destination).path)


def link(call: Call) -> None:
    for source, name in _pairs(call):
        path = call.locate(name, follow=False).path
        if "-s" in call.options and "-r" not in call.options:
            source = posixpath.join(posixpath.dirname(path), source)
        elif "-s" not in call.options:
            call.read(source)
            call.write(source, "mode")  # a hard link is a second way to write the file
        call.write(name, "replace" if "-f" in call.options else "edit", follow=False)
        if path and (destination := call.locate(source).path):
            call.analysis.links[path] = destination


def mkdir(call: Call) -> None:
    for folder in call.operands:
        if not call.is_folder(folder):
            path, pattern = call.locate(folder)
            call.analysis.add(Kind.WRITE, path, "edit", call.name, pattern)
            call.analysis.folders.add(path)


def mktemp(call: Call) -> None:
    options, analysis = call.options, call.analysis
    template = (call.operands or ["tmp.XXXXXX"])[0]
    folder = options.last("-p") or options.last("--tmpdir")
    if not folder and (options.any("-t", "--tmpdir") or not call.operands):
        folder = call.state.text("TMPDIR") if known(call.state.text("TMPDIR")) else ""
        folder = folder or "/tmp"
    name = re.sub("X{3,}", f"(random {len(analysis.folders)})".replace(" ", ""), template) + options.last("--suffix")
    text = posixpath.join(folder, name)
    path = call.locate(text).path
    call.write(text, "edit", "")
    analysis.folders.add(path if "-d" in options else f"{path}/none")
    call.prints(text + "\n")


def cat(call: Call) -> None:
    contents = "".join(call.read(path, exactly=call.is_heard) for path in call.operands or ["-"])
    call.prints(derived(contents) if call.options.given else contents)


def tee(call: Call) -> None:
    for path in call.operands:
        if "-a" in call.options and path not in call.shell.readers:
            call.append(path, call.stdin)
        else:
            call.write(path, "replace", call.stdin)
    call.prints(call.stdin)


def dd(call: Call) -> None:
    settings = dict(operand.partition("=")[::2] for operand in call.operands)
    content = derived(call.read(settings.get("if", "-")))
    if target := settings.get("of"):
        call.write(re.sub("^~(?=/)", call.state.text("HOME"), target), "replace", content)
        if settings.get("if") in ("/dev/zero", "/dev/urandom", "/dev/random") and "count" not in settings:
            call.risk("exhaust")


def chmod(call: Call) -> None:
    # A mode such as `-x` looks like an option.
    as_option = any(re.fullmatch(r"-[rwxXst]+", argument) for argument in call.args)
    by_position = not as_option and "--reference" not in call.options
    mode = call.operands[0] if by_position and call.operands else ""
    for path in call.operands[by_position:]:
        call.write(path, "tree" if "-R" in call.options and call.is_folder(path) else "mode", UNKNOWN)
        if re.fullmatch(r"0?[2-7][0-7]{3}|.*[+=][rwxXt]*s.*", mode) and not call.is_folder(path):
            call.add(Kind.PRIVILEGE, f"a set-id bit on {path}")
        if ("-R" in call.options or path.endswith("/" + UNKNOWN)) and re.fullmatch(
            r"0?(777|666|000)|0|[ao]+\+rwx", mode
        ):
            call.risk("open-permissions")


def path_arithmetic(call: Call) -> None:
    for text in call.operands[: 1 if call.name == "basename" else None]:
        if call.name == "dirname":
            result = posixpath.dirname(text.rstrip("/")) or ("." if known(text) else text)
        elif call.name == "basename":
            result = posixpath.basename(text.rstrip("/")).removesuffix("".join(call.operands[1:2]))
        elif known(text) and (call.name == "realpath" or call.options.any("-f", "-e", "-m")):
            result = call.locate(text).path or UNKNOWN
        else:
            result = derived(text)
        call.prints(result + "\n")
