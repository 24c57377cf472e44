"""sed, awk and others whose little languages can also write files and run commands."""

import re

from cord.effects import Kind
from cord.programs.call import Call
from cord.shell.text import FETCHED, UNKNOWN, unescape

_DELIMITED = r"(?:(?!(?P=d))[^\\\n]|\\.|\n)*+(?P=d)"
_SED_COMMAND = re.compile(
    r"(?:[\s;{}!,$~+\d]+|/(?:[^/\\\n]|\\.)*+/[IM]*|\\(?P<a>.)(?:(?!(?P=a)).)*+(?P=a))*+"
    rf"(?:[sy](?P<d>[^\\\n]){_DELIMITED}{_DELIMITED}(?P<flags>[gpiImMe\d]*)"
    r"|[aic#](?:[^\\\n]|\\.)*+|(?P<file>[wWrRe])[ \t]*(?P<operand>[^\n]*)|[:btT][^;\n]*|.)",
    re.S,
)
_STRING = r'"((?:[^"\\]|\\.)*+)"'
_AWK_RUNS = re.compile(rf"\bsystem\s*\(\s*(?:{_STRING}(\s*\))?)?|{_STRING}(\s*)\|\s*getline|(?<!\|)\|&?\s*{_STRING}()")
_AWK_FILES = re.compile(rf"\bprintf?\b[^;{{}}\n(]{{0,200}}?(>>?)\s*{_STRING}|\bgetline\b[\s\w]{{0,40}}<\s*{_STRING}")
_DEBUGGER_SHELL = re.compile(r"\s*(?:(?:platform )?shell\s|!)")
_SYSTEM_CALL = re.compile(rf"\b(?:system|os\.execute|io\.popen)\s*\(\s*(?:{_STRING}|'([^']*+)')\s*[,)]")


def _script_and_files(call: Call) -> tuple[str, list[str]]:
    options = call.options
    if not options.any("-e", "-f"):
        return "".join(call.operands[:1]), call.operands[1:]
    return "\n".join([*options.values("-e"), *map(call.code, options.values("-f"))]), call.operands


def sed(call: Call) -> None:
    options = call.options
    script, paths = _script_and_files(call)
    for path in paths:
        call.read(path)
        if "-i" in options:
            call.write(path, "edit")
    for command in _SED_COMMAND.finditer(script):
        if command["file"] == "e" or "e" in (command["flags"] or ""):
            call.script(command["operand"] or call.data)
        elif command["file"] in ("w", "W"):
            call.write(command["operand"])
        elif command["file"]:
            call.read(command["operand"])


def awk(call: Call) -> None:
    options = call.options
    program, paths = _script_and_files(call)
    for path in paths:
        if not re.match(r"\w+=", path):
            call.read(path)
            if "inplace" in options.values("-i"):
                call.write(path, "edit")
    for run in _AWK_RUNS.finditer(program):
        start, whole = next(((run[n], run[n + 1]) for n in (1, 3, 5) if run[n] is not None), ("", None))
        call.script(unescape(start) + (UNKNOWN if whole is None else ""))
    for operator, written, read in _AWK_FILES.findall(program):
        if operator:
            call.write(written, "edit" if operator == ">>" else "replace")
        else:
            call.read(read)
    if re.search(r"\bprintf?\b[^;{}\n]{0,200}(>>?|\|)\s*[\w($]|@load", re.sub(_STRING, '""', program)):
        call.opaque()


def debugger(call: Call) -> None:
    for command in call.options.values("-ex"):
        if escape := _DEBUGGER_SHELL.match(command):
            call.script(command[escape.end() :])
        elif command.startswith(("attach ", "process attach ")):
            call.risk("escape")
        else:
            _run_system_calls(call, command)


def other_language(call: Call) -> None:
    """An interpreter whose language is not read, beyond a literal command handed to the shell."""
    for code in call.options.values("-e") or [call.code((call.operands or ["-"])[0])]:
        if FETCHED in code:
            call.add(Kind.EXECUTE, call.name, "fetched")
        elif not call.operands or "-e" in call.options:
            _run_system_calls(call, code)


def _run_system_calls(call: Call, code: str) -> None:
    for found in _SYSTEM_CALL.finditer(code):
        call.script(unescape(found[1] or found[2] or ""))
