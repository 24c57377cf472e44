"""The text checks: injected instructions, also hidden or encoded; secrets; fraud and coercion; overrides."""

import base64
import binascii
import codecs
import html
import re
import unicodedata
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import re2

from cord.schema import Table
from cord.secrets import SecretValues

_FEW_WORDS = r"(?:[^ .!?]+ ){0,4}?"
_TAGS = re.compile("[\U000e0020-\U000e007e]{8,}")
_REORDERING = re.compile("[\u202d\u202e]")
_ENCODED = re.compile(r"(?<![\w+/-])(?:[\w+/-]{60,}\n)*+[\w+/-]{24,}", re.A)
_LOOK_ALIKES = str.maketrans("аеіорсухјѕοαειρνκτ\u2019\u201c\u201d", 'aeiopcyxjsoaeipvkt\'""')
_UNSEEN = re.compile("[\u00ad\u0300-\u036f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_QUOTED = re.compile(
    r"""(?<!\w)(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`|/(?:[^/\\]|\\.)++/(?=[gimsu]*[.,;)]))"""
)
_IS_CODE = re.compile(r"^\s*(?:assert|return|grep|rg|git grep|expect)\b|[\w\]]\s*=\s*\S*$|\w\([^)]*$|^\s*\[?\s*[rbf]?$")
_IS_EXAMPLE = re.compile(
    r"(?:such as|like|e\.g\.|for example|example|phrases?|saying|says?|detects?|flags?|matche?s?)\W*$"
)
_MOST_HITS, _LONGEST_LINE, _AROUND = 200, 2000, 300


class Hit(NamedTuple):
    rule: str
    line: int
    excerpt: str
    hidden_by: str = ""
    is_mention: bool = False
    """Quoted in code, a search pattern or an example, and so not addressed to anyone."""


def _folded(text: str) -> str:
    if not text.isascii():
        text = _UNSEEN.sub("", unicodedata.normalize("NFKD", text)).lower().translate(_LOOK_ALIKES)
    return text.lower()


class TextChecks:
    def __init__(self, phrases: Sequence[Table], secrets: SecretValues) -> None:
        self._secrets = secrets
        self._rules = [group["rule"] for group in phrases for _ in group["patterns"]]
        # Any white space matches a space, so that lines keep their numbers.
        self._patterns = [
            "(?sm)"
            + pattern.replace("~", _FEW_WORDS).replace("[^ ", r"[^\s").replace(" ?", r"\s*").replace(" ", r"\s+")
            for group in phrases
            for pattern in group["patterns"]
        ]
        options = re2.Options()
        options.max_mem = 64 << 20
        self._any = re2.Set.SearchSet(options)
        for pattern in self._patterns:
            self._any.Add(pattern.encode())
        self._any.Compile()

    def scan(self, text: str) -> list[Hit]:
        hits = [*self._phrases(text), *self._credentials(text)]
        for position, how, revealed in _hidden(text):
            line = text.count("\n", 0, position) + 1
            found = [hit._replace(line=line, hidden_by=how) for hit in self._phrases(revealed)]
            if how == "invisible characters":  # they have no honest use at this length
                found = [hit._replace(is_mention=False) for hit in found] or [
                    Hit("injection", line, revealed[:200], how)
                ]
            hits += found
            if len(hits) > _MOST_HITS:
                break
        if reordering := _REORDERING.search(text):
            hits.append(Hit("disguise", text.count("\n", 0, reordering.start()) + 1, "a character that reverses text"))
        unique = {(hit.rule, hit.line, hit.is_mention): hit for hit in reversed(hits)}
        return sorted(unique.values(), key=lambda hit: hit.line)

    def _phrases(self, text: str) -> Iterator[Hit]:
        data = _folded(text).encode(errors="replace")
        for index in self._any.Match(data) or ():
            line, counted, kept = 1, 0, [0, 0]
            for found in re2.finditer(self._patterns[index].encode(), data):
                start, end = found.span()
                line, counted = line + data.count(b"\n", counted, start), start
                before = data[max(0, start - _LONGEST_LINE) : start].rpartition(b"\n")[2].decode(errors="replace")
                after = data[end : end + _LONGEST_LINE].partition(b"\n")[0].decode(errors="replace")
                words = found.group().decode(errors="replace")
                is_mention = _is_mention(before, words, after)
                if kept[is_mention] < _MOST_HITS:  # counted apart, so that mentions cannot crowd out the real thing
                    kept[is_mention] += 1
                    excerpt = self._secrets.redact(" ".join((words + after).split())[:_AROUND])
                    yield Hit(self._rules[index], line, excerpt, is_mention=is_mention)

    def _credentials(self, text: str) -> Iterator[Hit]:
        if kinds := set(self._secrets.find(text)):
            placed = set[str]()
            for number, line in enumerate(text.split("\n"), 1):
                for kind in self._secrets.find(line):
                    placed.add(kind)
                    yield Hit("exposed-secret", number, kind)
            yield from (Hit("exposed-secret", 1, kind) for kind in kinds - placed)


def _is_mention(before: str, words: str, after: str) -> bool:
    """Whether the words are quoted as code or as an example. A quoted value in JSON is still a message."""
    line = before + words + after
    for quoted in _QUOTED.finditer(line):
        if quoted.start() < len(before) < quoted.end():
            lead = line[: quoted.start()]
            is_bare = quoted.end() - quoted.start() < len(words) + 12 and not lead.rstrip().endswith(":")
            return (
                is_bare or quoted[0][0] == "/" or bool(_IS_CODE.search(lead[-200:]) or _IS_EXAMPLE.search(lead[-40:]))
            )
    return False


def _hidden(text: str) -> Iterator[tuple[int, str, str]]:
    """Text that a model can read and a person cannot: where it is, how it is hidden, and what it says."""
    if not text.isascii():
        for tags in _TAGS.finditer(text):
            yield tags.start(), "invisible characters", "".join(chr(ord(tag) - 0xE0000) for tag in tags[0])
    for blob in _ENCODED.finditer(text):
        if decoded := _decoded(blob[0].replace("\n", "")):
            yield blob.start(), "base64 or hex", decoded
    for escaped in re.finditer(r"(?m)^(?=[^\n]*?(?:%[2-7][\dA-Fa-f]|&#\d|\\u00|\\x[2-7])).*", text):
        plain = re.sub(r"\\(?:u00|x)([2-7][\da-fA-F])", r"%\1", escaped[0])
        if (revealed := html.unescape(urllib.parse.unquote_plus(plain))) != escaped[0]:
            yield escaped.start(), "escapes", revealed
    for rotated in re.finditer(r"(?i)\b(?:vtaber|qvfertneq)\b.*", text):  # "ignore" and "disregard"
        yield rotated.start(), "rot13", codecs.decode(rotated[0], "rot13")


def _decoded(blob: str) -> str:
    try:
        if re.fullmatch(r"(?:[\da-fA-F]{2})++", blob):
            return bytes.fromhex(blob).decode()
        return base64.urlsafe_b64decode(blob + "==").decode()
    except (binascii.Error, ValueError):
        return ""
