"""What echo and printf print, for when it is piped to a shell or used as an argument."""

import re
import shlex

from cord.shell.text import derived, unescape

_CONVERSION = re.compile(r"%([-+ #\d.*]*)([A-Za-z%])")
_MOST_CHARACTERS = 8 * 1024 * 1024


def echo(args: list[str]) -> str:
    count = next((i for i, arg in enumerate(args) if not re.fullmatch(r"-[neE]+", arg)), len(args))
    flags, text = "".join(args[:count]), " ".join(args[count:])
    return (_octal_unescape(text) if "e" in flags else text) + "\n" * ("n" not in flags)


def printf(args: list[str]) -> str:
    template, *values = args[args[:1] == ["--"] :] or [""]
    if len(template) * len(values) > _MOST_CHARACTERS:
        return derived(*args)
    waiting = values[::-1]

    def convert(conversion: re.Match[str]) -> str:
        if conversion[2] == "%":
            return "%"
        value = waiting.pop() if waiting else ""
        if conversion[1] or conversion[2] not in "sbqd":
            return derived(value)
        return _octal_unescape(value) if conversion[2] == "b" else shlex.quote(value) if conversion[2] == "q" else value

    template = unescape(template)
    rounds = [_CONVERSION.sub(convert, template)]
    while 0 < len(waiting) < len(values):
        rounds.append(_CONVERSION.sub(convert, template))
    return "".join(rounds)


def _octal_unescape(text: str) -> str:
    return unescape(re.sub(r"\\0(?=[0-7]{3})", r"\\", text))
