"""Parses a command line as getopt_long does: bundles, `--`, attached values and abbreviations."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Options:
    given: dict[str, list[str]] = field(default_factory=dict)
    """Values by each option's first spelling. A flag's value is empty."""
    operands: list[str] = field(default_factory=list)
    doubtful: set[int] = field(default_factory=set)
    """Positions of operands that may be the value of an option that the grammar does not know."""
    dashes: int | None = None
    """How many operands came before `--`."""

    def __contains__(self, option: str) -> bool:
        return option in self.given

    def any(self, *options: str) -> bool:
        return any(option in self.given for option in options)

    def values(self, *options: str) -> list[str]:
        return [value for option in options for value in self.given.get(option, ())]

    def last(self, option: str, default: str = "") -> str:
        return self.given.get(option, [default])[-1]


class Grammar:
    """Each entry lists the spellings of one option, such as "-r -R --recursive".

    `attached` options take a value only in the same word, as in `sed -i.bak`. With `stops`, options end at
    the first operand. With `single_dash`, `-name` is one option and never a bundle.
    """

    def __init__(
        self,
        flags: Iterable[str] = (),
        values: Iterable[str] = (),
        attached: Iterable[str] = (),
        stops: bool = False,
        single_dash: bool = False,
    ) -> None:
        self._stops = stops
        self._single_dash = single_dash
        self._spellings = {
            spelling: (entry.split()[0], takes)
            for takes, entries in (("", flags), ("value", values), ("attached", attached))
            for entry in entries
            for spelling in entry.split()
        }

    def name(self, spelling: str) -> str:
        return self._spellings.get(spelling, (spelling,))[0]

    def parse(self, args: Iterable[str]) -> Options:
        options, waiting = Options(), list(args)[::-1]
        while waiting:
            word = waiting.pop()
            if word == "--":
                options.dashes = len(options.operands)
                break
            if len(word) < 2 or word[0] != "-":
                options.operands.append(word)
                if self._stops:
                    break
                continue
            for spelling, value in self._split(word):
                name, takes = self._spellings.get(spelling, (spelling, "unknown"))
                # In the middle of a command, --help may be the value of an option that the grammar lacks.
                hides = takes == "unknown" and word[1] == "-" and len(waiting) > 1 and waiting[-1] == "--help"
                if value is None and (takes == "value" or hides) and waiting:
                    value = waiting.pop()
                options.given.setdefault(name, []).append(value or "")
                if takes == "unknown" and value is None and not self._stops and waiting and waiting[-1][:1] != "-":
                    options.doubtful.add(len(options.operands))
        options.operands += reversed(waiting)
        return options

    def _split(self, word: str) -> list[tuple[str, str | None]]:
        spelling, equals, value = word.partition("=")
        if self._single_dash or word[1] == "-" or (len(spelling) > 2 and spelling in self._spellings):
            return [(self._complete(spelling), value if equals else None)]
        bundle: list[tuple[str, str | None]] = []
        for position, letter in enumerate(word[1:64], 2):
            if self._spellings.get(f"-{letter}", ("", ""))[1]:
                return [*bundle, (f"-{letter}", word[position:] or None)]
            bundle.append((f"-{letter}", None))
        return bundle

    def _complete(self, spelling: str) -> str:
        if spelling in self._spellings:
            return spelling
        if self._single_dash:
            return next((s for s in (spelling[1:], f"-{spelling}") if s in self._spellings), spelling)
        candidates = {self._spellings[s]: s for s in self._spellings if s.startswith(spelling)}
        return candidates.popitem()[1] if len(candidates) == 1 else spelling
