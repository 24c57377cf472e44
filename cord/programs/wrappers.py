"""Programs that run other programs."""

import posixpath
import re

from cord.effects import Kind
from cord.programs.call import Call
from cord.programs.environment import leading_assignments
from cord.shell.text import UNKNOWN, derived, known, unescape

_MOST_RUNS = 64


def shell(call: Call) -> None:
    args, flags, settings = list(call.args), "", []
    while args and re.match(r"[-+].|-$", args[0]):
        word = args.pop(0)
        if word in ("--", "-"):
            break
        if word in ("--rcfile", "--init-file") and args:
            settings.append(f". {args.pop(0)}")
        elif word == "--version":
            return
        elif not word.startswith("--"):
            value = args.pop(0) if word[-1] in "oO" and args else ""
            flags += word if word[0] == "-" else ""
            settings.append(f"shopt -s {value}" if word[-1] == "O" else f"set {word} {value}")
    prelude = "".join(f"{setting}\n" for setting in settings if setting != "set -c ")
    if "n" in flags:
        for path in args[: "c" not in flags]:
            call.read(path)
    elif "c" in flags:
        call.script(prelude + (args or [""])[0], args[1:])
    elif args and "s" not in flags:
        with call.script_file(args[0]) as code:
            call.script(prelude + code, args)
        if not known(code[:1]) and known(args[0]):  # unreadable, so its name and arguments are all there is
            call.run([posixpath.basename(args[0]), *args[1:]])
    else:
        call.script(prelude + call.stdin, [call.name, *args], stdin=UNKNOWN)


def sudo(call: Call) -> None:
    options = call.options
    if options.any("-l", "-V", "-K") or ("-k" in options and not call.operands):
        return
    call.add(Kind.PRIVILEGE, call.name)
    variables, argv = leading_assignments(call.operands)
    if "-e" in options:
        for path in argv:
            call.write(path, "edit")
    elif argv:
        call.run(argv, variables=variables)
    else:
        call.script(call.stdin, stdin=UNKNOWN)


def xargs(call: Call) -> None:
    options = call.options
    text = call.read(options.last("-a", "-"), exactly=True)
    placeholder = options.last("-I") or options.last("-i") or ("{}" if "-i" in options else "")
    if options.any("-0", "-d") or placeholder:
        items = re.split(f"[\0\n{re.escape(unescape(options.last('-d'))[:1])}]", text)
    else:
        items = [re.sub(r"""^(['"])(.*)\1$""", r"\2", word) for word in text.replace("\0", " ").split()]
    items = [item for item in items if item]
    argv = call.operands or ["echo"]
    if placeholder:
        for item in items if len(items) <= _MOST_RUNS else [derived(text)]:
            call.run([word.replace(placeholder, item) for word in argv], stdin="")
    elif options.last("-n") == "1" and len(items) <= _MOST_RUNS:
        for item in items:
            call.run([*argv, item], stdin="")
    else:
        call.run(argv + items, stdin="")


def which(call: Call) -> None:
    """`$(which rm)` is still rm."""
    call.prints("".join(f"/usr/bin/{name}\n" for name in call.operands))
