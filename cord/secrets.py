"""Secrets in text: recognising credentials, and redacting them without hiding what a command does."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import re2

_FRAGMENT = re.compile(r"<<(\w+)>>")
# The next quoted literal, as long as nothing before it could change what a quote means.
_LITERAL = re.compile(rb"""(?:[^'"\\`#$<]|\\\n|\$\w|<(?!<))*+('[^']*+'|"[^"\\`$]*+")""")
# A literal that cannot pass for a command line: one word without a substitution, or plain words.
_INERT = re.compile(rb"(?:[^\s`$<>]|[$<>](?!\())++|(?:[\w\x80-\xff][\w\x80-\xff,.!?@#%+=:'-]*+ ?)++")
_BETWEEN_SEMICOLONS = re.compile(rb"[^; ][^;]*")


class _Rule(NamedTuple):
    name: str
    pattern: str
    unmistakable: bool


class SecretValues:
    """The rules of `policies/secret_values.toml`."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        if table.get("version") != 1:
            raise ValueError("the table of secret values must have version = 1")
        self._options = re2.Options()
        self._options.encoding = re2.Options.Encoding.LATIN1  # Any bytes match, valid UTF-8 or not.
        self._rules = [
            _Rule(rule["name"], _expand(rule["pattern"], table["fragments"]), section == "credential")
            for section in ("credential", "context")
            for rule in table[section]
        ]
        # One pass says which rules occur. Most text has none, so a rule is compiled alone only when it is needed.
        self._any = re2.Set.SearchSet(self._options)
        for rule in self._rules:
            self._any.Add(rule.pattern.encode())
        self._any.Compile()
        self._compiled: dict[str, Any] = {}
        self._evaluators: str = table["evaluators"]

    def find(self, text: str) -> list[str]:
        """The kinds of unmistakable credential in the text."""
        rules = (self._rules[index] for index in sorted(self._any.Match(_encode(text)) or ()))
        return [rule.name for rule in rules if rule.unmistakable]

    def redact(self, text: str, placeholder: Callable[[bytes], bytes] | None = None) -> str:
        data = _encode(text)
        matched = self._any.Match(data)
        if not matched:
            return text
        literals = {} if self._compile(self._evaluators).search(data) else _inert_literals(data)
        spans = (span for index in matched for span in self._spans(self._rules[index], data, literals))
        pieces, shown = [], 0
        for start, end, mark in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
            if start >= shown:
                pieces += [data[shown:start], placeholder(data[start:end]) if placeholder else mark]
            shown = max(shown, end)
        return b"".join([*pieces, data[shown:]]).decode("utf-8", "surrogatepass")

    def _spans(self, rule: _Rule, data: bytes, literals: dict[int, int]) -> Iterator[tuple[int, int, bytes]]:
        mark = f"[redacted:{rule.name}]".encode() if rule.unmistakable else b"[redacted]"
        for match in self._compile(rule.pattern).finditer(data):
            start, end = match.span(match.lastindex or 0)
            if not rule.unmistakable and literals.get(start, 0) > end:
                yield start, literals[start], mark
            else:  # A cookie list runs across semicolons, which stay visible.
                yield from ((*piece.span(), mark) for piece in _BETWEEN_SEMICOLONS.finditer(data, start, end))

    def _compile(self, pattern: str) -> Any:
        if pattern not in self._compiled:
            self._compiled[pattern] = re2.compile(pattern.encode(), self._options)
        return self._compiled[pattern]


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _expand(pattern: str, fragments: Mapping[str, str]) -> str:
    return _FRAGMENT.sub(lambda match: f"(?:{_expand(fragments[match[1]], fragments)})", pattern)


def _inert_literals(data: bytes) -> dict[int, int]:
    """The start and end of quoted strings that the shell surely takes as data, so that they may be hidden whole."""
    found, position = {}, 0
    while match := _LITERAL.match(data, position):
        start, position = match.span(1)
        if _INERT.fullmatch(data, start + 1, position - 1):
            found[start + 1] = position - 1
    return found
