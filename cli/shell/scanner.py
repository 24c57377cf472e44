"""One pass over a line of bash, which expands its aliases and notes whether a heredoc or a backslash is left open."""

import re
from collections.abc import Mapping

_TOKEN = re.compile(
    r"""(?P<blank>[ \t]+|\\\n)
    |(?P<comment>(?<![^\s;&|()])\#[^\n]*)
    |(?P<sum>\$?\(\((?:[^()]|\([^()]*\))*\)\))
    |(?P<heredoc><<(?P<strips>-?)[ \t]*(?P<delimiter>(?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"[^"]*")+))
    |(?P<redirect>\d*(?:<<<|[<>]&|>>|>\||<>|[<>](?!\())|&>>?)
    |(?P<open>[$<>]?\(|[`"])
    |(?P<separator>[;&|\n)])
    |(?P<word>(?:\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|\$\{[^{}]*\}|\$(?!\()|[^\s;&|()<>'"`\\$])+)
    |.""",
    re.X | re.S,
)
_QUOTED = re.compile(r"(?P<open>\$\((?!\()|[`\"])|\\.|[^\"`$\\]+|.", re.S)
_ASSIGNMENT = re.compile(r"\w+(\[[^]]*\])?\+?=")
_BEFORE_A_COMMAND = frozenset({"if", "then", "elif", "else", "while", "until", "do", "!", "{", "time"})
_LONGEST = 4 << 20


class Scan:
    def __init__(self, line: str, aliases: Mapping[str, str]) -> None:
        self.text, self._aliases = line, aliases
        self.is_open = False
        self._at = 0
        self._is_command, self._is_target = True, False
        self._nesting: list[tuple[str, bool]] = []
        """What will close each level, and whether a command can follow it."""
        self._heredocs: list[re.Pattern[str]] = []
        self._active: dict[str, int] = {}
        """For each alias being expanded, how much of the text lies after it."""
        self._chained: set[int] = set()
        while self._at < len(self.text) < _LONGEST:
            self._step()
        self.is_open |= bool(self._heredocs)

    def _step(self) -> None:
        closer = self._nesting[-1][0] if self._nesting else ""
        token = (_QUOTED if closer == '"' else _TOKEN).match(self.text, self._at)
        assert token
        kind, self._at = token.lastgroup, token.end()
        if token[0] == closer:
            self._is_command = self._nesting.pop()[1]
        elif kind == "open":
            in_assignment = self._is_command and token.start() > 0 and self.text[token.start() - 1] not in " \t\n;&|("
            self._nesting.append((token[0] if token[0] in '`"' else ")", in_assignment))
            self._is_command, self._is_target = not self.text.startswith("=(", token.start() - 1), False
        elif kind == "heredoc":
            delimiter = re.escape(re.sub(r"""\\(.)|['"]""", r"\1", token["delimiter"]))
            self._heredocs.append(re.compile(("^\t*" if token["strips"] else "^") + delimiter + "$", re.M))
        elif kind == "redirect":
            self._is_target = True
        elif kind == "separator":
            self._is_command = True
            if token[0] == "\n":
                self._skip_heredocs()
        elif kind == "word":
            self._word(token)
        elif token[0] == "\\":
            self.is_open = True

    def _skip_heredocs(self) -> None:
        while self._heredocs:
            end = self._heredocs.pop(0).search(self.text, self._at)
            self._at = end.end() if end else len(self.text)
            self.is_open |= not end

    def _word(self, token: re.Match[str]) -> None:
        word, left = token[0], len(self.text) - token.start()
        # After an alias that ends in a blank, as `sudo ` often does, the next word is expanded too.
        follows_blank = any(left <= after for after in self._chained)
        self._chained = {after for after in self._chained if left > after}
        self._active = {name: after for name, after in self._active.items() if left > after}
        is_whole = not self.text.startswith(('"', "$"), self._at)
        if self._is_target:
            self._is_target = False
        elif (self._is_command or follows_blank) and is_whole and word in self._aliases and word not in self._active:
            value, rest = self._aliases[word], self.text[self._at :]
            self._active[word] = len(rest)
            self._chained |= {len(rest)} if value.endswith((" ", "\t")) else set()
            self.text, self._at = self.text[: token.start()] + value + rest, token.start()
            self._is_command = True
        elif token.start() == 0 or self.text[token.start() - 1] != '"':
            self._is_command &= word in _BEFORE_A_COMMAND or bool(_ASSIGNMENT.match(word))
