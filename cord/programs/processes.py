"""Signals: whose processes would get them?"""

import re

from cord.programs.call import Call
from cord.shell.text import UNKNOWN

# pgrep's output for Sentinel's own daemon and for everything, so that `kill` can tell.
_SENTINEL = UNKNOWN + "sentineld"
_EVERYONE = UNKNOWN + "everyone"
_SIGNAL = re.compile(r"-(\d+|(SIG)?[A-Z]{2,}\d?)")


def _selection(call: Call) -> str:
    if call.name == "ps":
        everyone = any(re.fullmatch(r"-?[a-zA-Z]*[eAax][a-zA-Z]*", argument) for argument in call.args)
        return _EVERYONE if everyone and any(re.search(r"\bpid=?$", argument) for argument in call.args) else UNKNOWN
    patterns = [operand for operand in call.operands if not _SIGNAL.fullmatch(operand)]
    if any("sentinel" in pattern.lower() for pattern in patterns):
        return _SENTINEL
    if (not patterns and not call.options.any("-P", "-F", "-l")) or any(not p.strip(".*^") for p in patterns):
        return _EVERYONE
    return UNKNOWN


def _signal(call: Call, victims: list[str]) -> None:
    if any(_SENTINEL in victim for victim in victims):
        call.risk("tamper")
    elif any(_EVERYONE in victim or victim in ("-1", "1") for victim in victims):
        call.risk("kill-everything")
    elif not all(victim.startswith("%") for victim in victims):
        call.opaque()  # the sandbox keeps signals to the lock's own processes


def pgrep(call: Call) -> None:
    call.prints(_selection(call) + "\n")


def pkill(call: Call) -> None:
    if "-0" not in call.args and "-l" not in call.args:
        _signal(call, [_selection(call)])
    if any(operand in call.analysis.policy.vital_processes for operand in call.operands):
        call.risk("system")


def kill(call: Call) -> None:
    args = list(call.args)
    signal = args.pop(0) if args and args[0].startswith("-") and args[0] != "--" else ""
    if signal in ("-s", "-n", "--signal") and args:
        signal = "-" + args.pop(0)
    if signal not in ("-0", "-l", "-L"):
        _signal(call, [argument for argument in args if argument != "--"])
