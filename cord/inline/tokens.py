"""Splits JavaScript, Perl, Ruby or PHP into tokens, so that strings, patterns and comments are never taken for code."""

import functools
import re
from typing import NamedTuple

from cord.shell.text import unescape


class Token(NamedTuple):
    kind: str
    """name, number, text, template, command, pattern, sign or end"""
    text: str
    spaced: bool = False
    starts_line: bool = False


_SLASH_COMMENTS = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_COMMENTS = {"javascript": rf"{_SLASH_COMMENTS}|\A#![^\n]*", "php": rf"{_SLASH_COMMENTS}|#[^\n]*|<\?php|\?>"}
_HOLES = {
    "javascript": r"\$\{((?:[^{}]|\{[^{}]*\})*)\}",
    "ruby": r"#\{([^{}]*)\}",
    "perl": r"(\$\w+(?:\{[^{}]*\})?)",
    "php": r"\{?(\$\w+(?:\[[^][]*\])?)\}?",
}
_QUOTE_WORDS = {"perl": r"(q[qwxr]?|m|s|tr|y)([^\w\s,;=)}])", "ruby": r"%([qQwxr]?)([({\[])"}
_QUOTE_KINDS = {"q": "text", "w": "text", "qw": "text", "qq": "template", "Q": "template", "": "template"}
_CLOSERS = dict(zip("([{<", ")]}>", strict=True))
_BEFORE_VALUES = ("return", "typeof", "case", "if", "unless", "and", "or", "not", "split", "grep", "when", "while")


@functools.cache
def _scanner(language: str) -> re.Pattern[str]:
    comment = _COMMENTS.get(language, r"#[^\n]*")
    sigil = {"perl": r"\$#|[@%]?", "ruby": "@?"}.get(language, "")
    return re.compile(
        rf"(?P<space>(?:\s|{comment})*+)(?:(?P<number>\d\w*)|(?P<name>(?:{sigil})[\w$\ud800-\udbff]+)"
        r"|(?P<sign>[=!]==?|=>|->|::|\?\.|\.\.\.|&&|\|\||\?\?|[<>+.-]=|[=!]~|\+\+|--|.)|\Z)",
        re.S,
    )


def tokenize(code: str, language: str) -> list[Token]:
    tokens: list[Token] = []
    scan, position = _scanner(language).match, 0
    quote_word = re.compile(_QUOTE_WORDS.get(language, "(?!)")).match
    while (found := scan(code, position)) and (kind := found.lastgroup or "space") != "space":
        word, position = found[kind], found.end()
        last = tokens[-1] if tokens else Token("sign", ";")
        wants_value = (last.kind == "sign" and last.text not in ")]}") or last.text in _BEFORE_VALUES
        if word in ("'", '"', "`"):
            is_plain = word == "'" or (word == '"' and language == "javascript")
            kind = "text" if is_plain else "command" if word == "`" and language != "javascript" else "template"
            word, position = _quoted(code, position, word)
            if is_plain:
                word = unescape(word) if language == "javascript" else re.sub(r"\\(['\\])", r"\1", word)
        elif word == "/" and wants_value and language != "php":
            kind, (word, position) = "pattern", _quoted(code, position, word, classes=language == "javascript")
        elif last.text != "->" and (quote := quote_word(code, found.start(kind))):
            kind = "command" if quote[1] in ("qx", "x") else _QUOTE_KINDS.get(quote[1], "pattern")
            word, position = _quoted(code, quote.end(), quote[2])
            if quote[1] in ("s", "tr", "y"):
                position = _quoted(code, position + (quote[2] in _CLOSERS), quote[2])[1]
        tokens.append(Token(kind, word, bool(found["space"]), "\n" in found["space"]))
    return tokens


def _quoted(code: str, start: int, opener: str, classes: bool = False) -> tuple[str, int]:
    """The text up to the closing mark, and the position after that."""
    closer, depth = _CLOSERS.get(opener, opener), 1
    skipped = r"\\.|\[(?:\\.|[^]\\\n]){0,80}\]" if classes else r"\\."
    for mark in re.compile(rf"{skipped}|[{re.escape(opener + closer)}]", re.S).finditer(code, start):
        depth += -1 if mark[0] == closer else mark[0] == opener
        if not depth:
            return code[start : mark.start()], mark.end()
    return code[start:], len(code)


def pieces(template: str, language: str) -> list[str]:
    """Literal text and the code of its holes, by turns."""
    found, start = [], 0
    for hole in re.finditer(rf"\\.|{_HOLES[language]}", template):
        if hole[1] is not None:
            found += [unescape(template[start : hole.start()]), hole[1]]
            start = hole.end()
    return [*found, unescape(template[start:])]
