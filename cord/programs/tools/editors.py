"""Editors and file tools that can be driven from the command line."""

import re

from cord.programs.call import Call
from cord.programs.find import beneath
from cord.shell.text import UNKNOWN

_EX_SHELL = re.compile(r"[\s:%,$.\d]*+(?:sil(?:ent)?!?\s*)?(?:(?:r|read|w|write)\s+|r)?(?:!|ter(?:minal)?\s)(.*)")
_EX_FILE = re.compile(r"[\s:%,$.\d]*+(w|wq|write|x|sav|saveas|r|read|e|edit)!?\s+(?:>>\s*)?([^\s|!]+)\s*(?:\||$)")
_EX_SAVES = re.compile(r"(?m)(?:^|\|)[ :]*+(?:w|wq|x|wa|wqa|xa|write|update|ZZ)!? *(?:\||$)")
_EX_CODE = re.compile(r"""\bsystem\(\s*(['"])(.{0,2000}?)\1""")


def editor(call: Call) -> None:
    """vi, ex and ed. With no commands to read, a person types them."""
    files = [word for word in call.operands if not word.startswith("+")]
    commands = call.options.values("-c") + [word[1:] for word in call.operands if word.startswith("+")]
    commands += [call.code(path) for path in call.options.values("-S")]
    script = "\n".join([*commands, call.stdin])
    is_text = False
    for line in script.split("\n")[:2000]:
        if is_text or re.fullmatch(r"[\d,$]*[aic]", line):  # lines being inserted, up to a lone dot
            is_text = line != "."
        elif found := _EX_SHELL.match(line):
            call.script(found[1], stdin=UNKNOWN)
        elif found := _EX_FILE.match(line):
            path = re.sub("^~(?=/)", lambda _: call.state.text("HOME"), found[2])
            call.read(path) if found[1][0] in "re" else call.write(path, "edit")
        elif found := _EX_CODE.search(line):
            call.script(found[2], stdin=UNKNOWN)
    only_looks = call.name == "view" or "-R" in call.options or (script != UNKNOWN and not _EX_SAVES.search(script))
    for path in files:
        call.read(path)
        if not only_looks:
            call.write(path, "edit")
    call.opaque()


def fd(call: Call) -> None:
    program = call.analysis.policy.programs.find("fd")
    assert program
    runs = (i for i, arg in enumerate(call.args) if re.fullmatch(r"-[HIuaLisgFp]*[xX]|--exec(-batch)?", arg))
    split = next(runs, len(call.args))
    options, argv = program.grammar.parse(call.args[: split + 1]), call.args[split + 1 :]
    argv = argv[: argv.index(";")] if ";" in argv else argv
    pattern, *roots = options.operands or [""]
    if "-g" not in options:
        plain = re.fullmatch(r"(\^?)((?:[\w-]|\\?\.(?=\w))+)(\$?)", pattern)
        pattern = "*" * (not plain[1]) + plain[2].replace("\\", "") + "*" * (not plain[3]) if plain else ""
    for root in roots + options.values("--search-path") or ["."]:
        for name in [f"*.{ending.lstrip('.')}" for ending in options.values("-e")] or [pattern]:
            path = beneath(root, name)
            if not argv:
                call.prints(path + "\n")
                continue
            words = [re.sub(r"\{(\.|/|//|/\.)\}", "{}", word).replace("{}", path) for word in argv]
            call.run(words if words != argv else [*argv, path], stdin="")


def yq(call: Call) -> None:
    words = call.operands[call.operands[:1] in (["e"], ["eval"], ["ea"], ["eval-all"], ["w"], ["r"]) :]
    for path in words if len(words) == 1 and call.exists(words[0]) and words[0] != "." else words[1:]:
        call.read(path)
        if "-i" in call.options:
            call.write(path, "edit")
