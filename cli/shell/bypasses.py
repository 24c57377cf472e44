"""Everyday lines after which the shell would run others unjudged. This catches habits; the sandbox holds the rest."""

import re

from .line import Line

_NEW_SHELL = re.compile(r'exec( +-\w+)* +"?((\S*/)?(bash|zsh)|\$\{?(SHELL|BASH|0)\}?)"?( +(-[il]+|--login))*')
_FROM_HISTORY = re.compile(r"fc(?!.* -\w*[lpPRWAI])( .*)?")
_ZSHS_REDO = re.compile(r"r( .*)?")


def objection(line: Line, shell: str) -> str:
    """Why the line is not run, and what to do instead. Empty for any other line."""
    text = line.text.strip()
    if _NEW_SHELL.fullmatch(text):
        return "sentinel: a new shell would have no gate. Nothing was run. To read your rc file again, `source` it."
    is_redo = shell == "zsh" and _ZSHS_REDO.fullmatch(text) and not line.defines("r")
    if is_redo or _FROM_HISTORY.fullmatch(text):
        return "sentinel: that would run an earlier line unjudged. Nothing was run. Recall it with Up, Ctrl-R or `!`."
    return ""
