"""Finds out which program a name stands for, and applies what policy says of it."""

import posixpath
import re

from cord.effects import Effect, Kind
from cord.paths import within_any
from cord.programs.call import Call
from cord.programs.catalog import Program
from cord.programs.readers import READERS
from cord.programs.system.words import judge_words
from cord.programs.verbs import perform
from cord.shell.parser import parse
from cord.shell.text import FETCHED, derived, known

_SHEBANG = re.compile(r"#! *(?:\S*/env +(?:-\S+ +)*)?(\S+)")


def run_program(call: Call) -> None:
    if not known(call.name):
        call.add(Kind.EXECUTE, call.name, "fetched" if FETCHED in call.name else "opaque")
        call.name = posixpath.basename(call.name)
    elif _run_exported_function(call) or _run_file(call):
        return
    call.name = posixpath.basename(call.name)
    _run_code_variables(call)
    call.add(Kind.EXECUTE, call.name, "known")
    apply(call)


def apply(call: Call) -> None:
    """Apply the entry for `call.name`, which may hold a subcommand."""
    policy = call.analysis.policy
    for catalog in policy.restrictions:
        if restriction := catalog.find(call.name):
            _apply_rules(call, restriction)
    program = policy.programs.find(call.name) or policy.programs.find(f"{call.name.partition(' ')[0]} ?")
    if program is None and (program := policy.programs.find("?")) is None:
        return call.opaque()
    options = call.options = program.grammar.parse(call.args)
    if "--help" in options and not program.name.endswith("?"):
        return None
    call.dry = program.is_dry_run(options)
    opaque = Effect(Kind.EXECUTE, call.name, "opaque", by=call.name)
    was_opaque = opaque in call.analysis.effects
    perform(program.always, call, options.operands)
    if not _apply_rules(call, program):
        perform(program.does, call, options.operands)
    if program.reader:
        READERS[program.reader](call)
    if opaque in call.analysis.effects:
        _read_named_secrets(call)
        # No sandbox holds a program on a server, so there it counts as a change unless it plainly only looks.
        if call.analysis.is_elsewhere and not was_opaque and _only_looks(call):
            del call.analysis.effects[opaque]
    return None


def _only_looks(call: Call) -> bool:
    return call.args in (["--version"], ["-V"]) or judge_words(call, "? looks", [call.name, *call.operands[:3]])


def _apply_rules(call: Call, program: Program) -> bool:
    options = program.grammar.parse(call.args) if program.rules else call.options
    matches = [(rule, rest) for rule in program.rules if (rest := rule.applies(options)) is not None]
    for rule, rest in matches:
        perform(rule.does, call, rest)
    return bool(matches)


def _read_named_secrets(call: Call) -> None:
    """An opaque program that is handed a secret's path presumably reads it."""
    for argument in call.args[:200]:
        text = argument.rpartition("=")[2].lstrip("@")
        path = posixpath.join(call.state.cwd, text)
        if 0 < len(text) < 4096 and call.analysis.policy.is_secret(path) and call.exists(text):
            call.read(text)


def _run_exported_function(call: Call) -> bool:
    variable = f"BASH_FUNC_{call.name}%%"
    definition = call.state.text(variable)
    if not definition.startswith("() "):
        return False
    call.state = call.state.set({variable: None})._replace(functions={call.name: parse(definition[3:])})
    call.script('"$@"', ["bash", call.name, *call.args])
    return True


def _run_file(call: Call) -> bool:
    """Follow a program that is a file of the project's. True when it is a script that was read."""
    analysis = call.analysis
    own = (analysis.project, *analysis.policy.temp)
    file = call.name if "/" in call.name else _shadowing(call, own)
    if not file:
        return False
    path = posixpath.normpath(posixpath.join(call.state.cwd, file))
    if posixpath.dirname(path) in analysis.policy.system_programs and path not in analysis.written:
        return False
    code = call.code(file) if within_any(path, own) or path in analysis.written else derived()
    shebang = _SHEBANG.match(code)
    if known(code[:1]) and (not shebang or re.fullmatch(r"(ba|da|k|z)?sh", posixpath.basename(shebang[1]))):
        name = posixpath.basename(file)
        call.add(Kind.EXECUTE, name, "known")
        with call.script_file(file) as source:
            call.script(source, [file, *call.args])
        if not analysis.policy.programs.find(name):
            return True
    call.add(Kind.EXECUTE, posixpath.basename(file), "opaque")
    return False


def _shadowing(call: Call, own: tuple[str, ...]) -> str:
    """The file that PATH finds first, if that lies where gated commands can write."""
    for folder in call.state.text("PATH").split(":"):
        suspect = not folder.startswith("/") or within_any(folder, own)
        if suspect and known(folder) and call.exists(file := posixpath.join(folder or ".", call.name)):
            return file
    return ""


def _run_code_variables(call: Call) -> None:
    """Variables such as LD_PRELOAD and GIT_PAGER make a program run something else."""
    policy, state = call.analysis.policy, call.state
    if not state.exported.isdisjoint(policy.code_variables):
        call.opaque()
    if commands := [name for name in policy.command_variables & state.exported if state.variables.get(name)]:
        call.state = state.set(dict.fromkeys(commands))
        for name in sorted(commands):
            Call(call.shell, call.state, call.name, [], derived()).script(state.text(name))
