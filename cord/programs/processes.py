"""Signals: whose processes would get them?"""

import posixpath
import re

from cord.action import Shell
from cord.effects import Kind
from cord.paths import within_any
from cord.programs.call import Call
from cord.programs.system.words import judge_words
from cord.shell.text import UNKNOWN, known

# What pgrep prints stands for the processes that it chose, so that `kill` can tell.
_CHOSEN = UNKNOWN + "chosen:"
_EVERYONE = ".*"
_SIGNAL = re.compile(r"-(\d+|(SIG)?[A-Z]{2,}\d?)")
_SENTINEL = re.compile(r"(?i)(?<![\w-])sentinel(d|-sh)?(?![\w-])|^senti(ne?)?$")
_LISTING = re.compile(r"([(`]\s?)?\b(ps|pgrep|systemctl)\s((?:[^;&\n)`]|(?<=>)&){0,400})")
_STAGE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^|])+""")
_GREP = re.compile(r"""\s*(?:[ef]?grep|rg)((?:\s+-\S+)*)\s+('[^']*'|"[^"]*"|\S+)""")
_LISTS_ALL = re.compile(r"(?!.*(-p|--p?pid)\b)\s*(-?[a-zA-Z]*[eAax]|-[uU])")
_LONGEST = 8192


def _patterns(call: Call) -> list[str]:
    patterns = [operand for operand in call.operands[:64] if not _SIGNAL.fullmatch(operand)]
    return patterns or ([] if call.options.any("-P", "-F", "-g", "-s") else [_EVERYONE])


def _aim(call: Call, patterns: list[str], broadly: bool) -> None:
    """Judge a signal to the processes whose names match."""
    policy = call.analysis.policy
    for pattern in patterns[:64]:
        for choice in pattern[:256].split("|"):
            name = re.sub(r"[\[\]()^$\\]|\.[*+]", "", choice).strip("*")
            if _SENTINEL.search(name):
                call.risk("tamper")
            elif not name.strip("."):
                call.risk("kill-everything")
            elif posixpath.basename(name) in policy.vital_processes:
                call.risk("system")
            elif name in policy.agents:
                call.risk("ask")
            else:
                judge_words(call, "kill victim", [name], *["--broadly"] * broadly)


def _is_forced(call: Call) -> bool:
    return any(re.fullmatch(r"(?i)(-|--signal=)?(9|(SIG)?KILL)", argument) for argument in call.args[:4])


def _filtered_listings(call: Call) -> list[str]:
    """The patterns in `ps | grep | awk`. Filters pass on nothing of them, so they are taken from the command's text."""
    request, patterns = call.analysis.action.request, list[str]()
    for captured, program, rest in _LISTING.findall(request.command[:_LONGEST] if isinstance(request, Shell) else ""):
        if not captured and not re.search(r"\b(kill|read)\b", rest):
            continue  # only shown
        arguments, *stages = _STAGE.findall(rest) or [""]
        chosen = re.findall(r"-C\s*([\w-]+)", arguments) + [name for stage in stages for name in _kept_by(stage)]
        if program != "ps":
            patterns += ["sentineld"] if _SENTINEL.search(arguments) else []
        elif len(chosen) > 1:  # each filter narrows the last, so a broad name counts only when it is alone
            patterns += [pattern for pattern in chosen if re.search("sentinel|entineld", pattern)]
        elif chosen:
            patterns += chosen
        elif _LISTS_ALL.match(arguments) and (stages or "pid" in arguments):
            patterns.append(_EVERYONE)
    return patterns


def _kept_by(stage: str) -> list[str]:
    """What one stage of a pipeline selects by. Nothing, when it keeps nearly every line."""
    if grep := _GREP.match(stage):
        return [] if "v" in grep[1] else [grep[2].strip("'\"")]
    if re.match(r"\s*(\w?awk|sed)\b", stage):
        return re.findall(r"(?<!!)/([^/ ]+)/", stage) or ([UNKNOWN] if re.search(r"==|~|\$\d+ *>", stage) else [])
    return [] if re.match(r"\s*(cut|tr|sort|uniq|xargs|while|tail -n ?\+)", stage) else [UNKNOWN]


def pgrep(call: Call) -> None:
    patterns = [] if call.name == "ps" else _patterns(call)
    # A space or a wildcard would be split or expanded on the way to `kill`.
    call.prints(_CHOSEN + "|".join(patterns).encode(errors="replace").hex() + "\n" if patterns else UNKNOWN + "\n")


def pkill(call: Call) -> None:
    options = call.options
    if not call.args or not {"-0", "-l", "-V", "--version", "--list"}.isdisjoint(call.args):
        return
    call.opaque()  # the sandbox keeps signals to the lock's own processes
    _aim(call, _patterns(call), _is_forced(call) or options.any("-f", "--full"))
    if ("-v" in call.args and call.name == "pkill") or "--inverse" in options:
        call.risk("kill-everything")
    if not {"root", "0"}.isdisjoint(options.values("-u", "-U")) or "1" in options.values("-P"):
        call.risk("system")


def kill(call: Call) -> None:
    args = list(call.args)
    signal = args.pop(0) if args and args[0].startswith("-") and args[0] != "--" else ""
    if signal in ("-s", "-n", "--signal") and args:
        signal = "-" + args.pop(0)
    victims = [argument for argument in args if argument != "--" and not argument.startswith("%")]
    if signal in ("-0", "-l", "-L") or not victims:
        return
    call.opaque()
    if "-1" in victims or "1" in victims:
        call.risk("kill-everything")
    chosen = re.findall(_CHOSEN + "((?:[0-9a-f]{2})+)", " ".join(victims))
    patterns = [bytes.fromhex(text).decode(errors="replace") for text in chosen]
    if not all(map(known, victims)):
        effects = call.analysis.effects
        if any(effect.kind is Kind.EXECUTE and effect.target in ("ps", "pgrep", "systemctl") for effect in effects):
            patterns += _filtered_listings(call)
        if any(effect.kind is Kind.READ and within_any(effect.target, call.analysis.policy.own) for effect in effects):
            call.risk("tamper")
    _aim(call, patterns, _is_forced(call))
