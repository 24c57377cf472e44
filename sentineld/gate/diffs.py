"""Leaves secret files out of a diff, whether git, diff or svn made it."""

import re
from collections.abc import Callable

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_HEADING = re.compile(r"(?m)^(?=diff -|Index: )")
_BARE_HEADING = re.compile(r"(?m)^(?=--- .*\n\+\+\+ .*\n@@)")
_CONTENT = re.compile(r"(?m)^(?:@@|\*{15}|\d[\d,]*[acd]\d|GIT binary patch)")


def without_secret_files(diff: str, is_secret: Callable[[str], bool]) -> str:
    diff, kept = _COLOUR.sub("", diff), []
    for part in (_HEADING if _HEADING.search(diff) else _BARE_HEADING).split(diff):
        content = _CONTENT.search(part)
        head = part[: content.start()] if content else part
        if content and (content[0] == "GIT binary patch" or any(map(is_secret, _names(head)))):
            part = f"{head}(a secret or binary file: its content is left out)\n"
        kept.append(part)
    return "".join(kept)


def _names(head: str) -> set[str]:
    """Whatever could be a name: each word, and what follows a line's first word, with and without git's `a/`."""
    names = {*head.split(), *re.findall(r"(?m)^\S+ ([^\t\r\n]+)", head)}
    return {form for name in names for form in (name.strip('"'), name.strip('"').partition("/")[2]) if form}
