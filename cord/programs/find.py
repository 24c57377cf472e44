"""Programs that print paths. What they can print is a bounded set: a folder and a pattern."""

import posixpath

from cord.effects import Kind
from cord.programs.call import Call
from cord.shell import globs
from cord.shell.text import ENDLESS, UNKNOWN

_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_WRITES = ("-fprint", "-fprint0", "-fprintf", "-fls")
_NAMES = ("-name", "-iname")
_PATHS = ("-path", "-ipath", "-wholename")


def beneath(folder: str, name: str = "") -> str:
    """Text that stands for any path under `folder` whose last component matches the glob `name`."""
    return posixpath.join(folder, UNKNOWN, globs.blurred(name).removeprefix("./") if name else "").rstrip("/")


def find(call: Call) -> None:
    args = list(call.args)
    while args and (args[0] in ("-H", "-L", "-P", "--") or args[0].startswith("-O")):
        args.pop(0)
    count = next((i for i, arg in enumerate(args) if arg.startswith("-") or arg in ("(", "!")), len(args))
    roots, expression = args[:count] or ["."], args[count:][::-1]
    for root in roots:
        call.analysis.add(Kind.READ, call.locate(root).path, by=call.name)

    # Alternatives joined by -o each have their own tests; parentheses merge them into one list of names.
    names: list[str] = []
    narrowed, negated, acted, depth, loose, harmless = False, False, False, 0, False, False

    def found() -> list[str]:
        choices = names if names and not loose else [""]
        return [beneath(root, name) if call.is_folder(root) else root for root in roots for name in choices]

    while expression:
        word = expression.pop()
        if word in _NAMES + _PATHS and expression:
            pattern = expression.pop()
            if not negated and not narrowed:
                names.append(pattern if word in _NAMES else pattern.removeprefix("./").removeprefix("*/"))
                narrowed = True
        elif word in ("-o", "-or", ","):
            if depth:
                loose |= not narrowed
            else:
                call.prints("" if acted else "".join(f"{path}\n" for path in found()))
                names, acted, loose, harmless = [], False, False, False
            narrowed = False
        elif word in ("(", ")"):
            loose |= (negated and not narrowed) or (word == ")" and not narrowed)
            depth += 1 if word == "(" else -1
        elif word in ("-empty", "-prune"):
            harmless |= word == "-empty" and not negated and not depth
            acted |= word == "-prune" and expression[-1:] in (["-o"], ["-or"])
        elif word == "-delete":
            acted = True
            for path in found():
                call.write(path, "tree") if harmless else call.delete(path, "sweep")
        elif word in _WRITES and expression:
            call.write(expression.pop())
        elif word in _RUNS:
            acted, argv = True, list[str]()
            while expression and (part := expression.pop()) != ";" and (part != "+" or argv[-1:] != ["{}"]):
                argv.append(part)
            for path in found():
                call.run([part.replace("{}", path) for part in argv], stdin="")
        elif word == "-printf":
            acted = True
            call.prints(UNKNOWN)
        negated = word in ("!", "-not")
    call.prints("" if acted else "".join(f"{path}\n" for path in found()))


def grep(call: Call) -> None:
    options = call.options
    paths = call.operands[not options.any("-e", "-f", "--files") :]
    recursive = "-r" in options or (call.name in ("rg", "ag", "ack") and call.stdin == UNKNOWN)
    paths = paths or (["."] if recursive else [])
    only_names = options.any("-l", "--files-without-match", "--files")
    for path in paths:
        if only_names or options.any("-q", "-c"):
            call.analysis.add(Kind.READ, call.locate(path).path, by=call.name)
        else:
            call.read(path)
            for name in options.values("--include") if call.is_folder(path) else ():
                call.read(beneath(path, name))
    if only_names and paths:
        names = [name for name in options.values("--include") if name[:1] != "!"] or [""]
        found = (beneath(path, name) if call.is_folder(path) else path for path in paths for name in names)
        call.prints("".join(f"{path}\n" for path in found))
    elif not paths and not options.any("-o", "-c", "-n"):
        call.prints(call.stdin.replace(ENDLESS, UNKNOWN))


def ls(call: Call) -> None:
    if call.is_heard and not call.options.any("-l", "-R"):
        for path in call.operands or ["."]:
            listed = call.is_folder(path) and "-d" not in call.options
            call.prints(f"./{UNKNOWN}\n" if listed else f"{path}\n")
