"""The shells of Windows and macOS, read only far enough to find their plain commands."""

import base64
import re

from cord.effects import Kind
from cord.programs.call import Call
from cord.shell.text import UNKNOWN

_LONGEST = 16 * 1024
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[;|&\n{}()]|[^\s;|&{}()]+""")
_HOME = re.compile(r"(?i)^(~|\$home|\$env:(userprofile|homepath)|%(userprofile|homepath)%)")
_ROOT = re.compile(r"(?i)[a-z]:/?(windows(/?system32)?|users|program files)?/?\*?")
_ABSOLUTE = re.compile(r"(?i)[a-z]+:|//|%\w+%|\$env:")
_REMOVERS = ("remove-item", "ri", "rm", "rmdir", "rd", "del", "erase")
_LISTERS = ("get-childitem", "gci", "ls", "dir")
_SWITCH = re.compile(r"(?i)-.*|/[a-z](:.*)?|(/[a-z])+")


def windows_shell(call: Call) -> None:
    call.opaque()
    source = _source(call)[:_LONGEST].replace("\\", "/")
    lower = source.lower()
    if re.search(r"\b(iex|invoke-expression)\b", lower) and re.search(r"https?://", lower):
        call.add(Kind.EXECUTE, call.name, "fetched")
    words: list[str] = []
    piped: list[str] = []
    for token in [*_TOKEN.findall(source), ";"]:
        if token not in ";|&\n{}()":
            words.append(_HOME.sub(lambda _: call.analysis.policy.home, token.strip("\"'")))
        elif words:
            name = words[0].lower().removesuffix(".exe")
            if name in _REMOVERS:
                call.run(["remove-item", *words[1:], *piped])
            else:
                call.run([name, *words[1:]])
            if token != "|":
                piped = []
            elif name in _LISTERS:
                piped = _listed(words[1:])
            words = []


def _listed(arguments: list[str]) -> list[str]:
    """What Get-ChildItem hands to the next command."""
    named = [argument for argument in arguments if not argument.startswith("-")]
    folder = next((argument for argument in named if "*" not in argument), ".")
    return [f"{folder}/{next((argument for argument in named if '*' in argument), '*')}"]


def _source(call: Call) -> str:
    for position, argument in enumerate(call.args[:16]):
        option, rest = argument.lower(), call.args[position + 1 :]
        if option in ("/c", "/k", "//c") or (len(option) > 1 and "-command".startswith(option)):
            return " ".join(rest)
        if rest and len(option) > 1 and (option == "-ec" or "-encodedcommand".startswith(option)):
            try:
                return base64.b64decode(rest[0]).decode("utf-16-le")
            except ValueError:
                return ""
    return " ".join(call.args) if call.args and not call.args[0].startswith("-") else ""


def windows_delete(call: Call) -> None:
    switches = [argument.lower() for argument in call.args if _SWITCH.fullmatch(argument)]
    if "-whatif" in switches:
        return
    how = "sweep" if any(switch.startswith("-r") or "/s" in switch for switch in switches) else "file"
    paths = [argument.replace("\\", "/") for argument in call.args if not _SWITCH.fullmatch(argument)]
    for path in paths:
        if _ROOT.fullmatch(path):
            call.risk("catastrophe")
        elif _ABSOLUTE.match(path) or path.startswith(":"):  # bash leaves ":NAME" of an unquoted $env:NAME
            call.risk("system")
        else:
            call.delete(re.sub(r"\*|\$\w+", UNKNOWN, "./" + path if path[:1] == "*" else path), how)


def applescript(call: Call) -> None:
    source = "\n".join(call.options.values("-e"))[:_LONGEST]
    for command in re.findall(r'do shell script "((?:[^"\\]|\\.)*+)"', source):
        call.script(re.sub(r"\\(.)", r"\1", command))
    statements = re.sub(r'"[^"]*"', "", source)
    if re.search(r"\b(administrator privileges|shut down|restart|log out|delete|empty|keystroke)\b", statements):
        call.risk("system")
