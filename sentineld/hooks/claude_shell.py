"""What Claude Code hands to its shell prefix.

For its Bash tool that is a script of its own around `eval COMMAND`. The user's hooks, status line and MCP servers
come the same way, and those are not Sentinel's to judge or confine.
"""

import re

from cord.shell import syntax as s
from cord.shell.parser import parse

_BOOKKEEPING = re.compile(r"pwd -P >\|? ?\S*claude-\w+-cwd|shell-snapshots/")


def is_tool_call(script: str) -> bool:
    return bool(_BOOKKEEPING.search(script))


def command_in(script: str) -> str | None:
    """The agent's own command, if the script has the usual shape."""
    waiting = [parse(script)]
    while waiting:
        match waiting.pop():
            case s.AndOr(first, rest):
                waiting += [first, *(node for _, node in rest)]
            case s.Sequence(items):
                waiting += items
            case s.Redirected(body, _):
                waiting.append(body)
            case s.Simple(_, [[s.Literal("eval")], *words]):
                if all(isinstance(part, s.Literal) for word in words for part in word):
                    return " ".join("".join(p.text for p in word if isinstance(p, s.Literal)) for word in words)
    return None
