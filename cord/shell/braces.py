"""Brace expansion: `a{b,c}` and `{1..9}`."""

import itertools
import re

from cord import limits
from cord.shell.syntax import Literal, Part, Word
from cord.shell.text import UNKNOWN

_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?:\.\.(-?\d{1,18}))?|([A-Za-z])\.\.([A-Za-z])")
_MOST_WORDS = 4096
_LONGEST_RANGE = 64

_Atom = str | Part


def expand_braces(word: Word) -> list[Word]:
    if not any(isinstance(part, Literal) and not part.quoted and "{" in part.text for part in word):
        return [word]
    atoms: list[_Atom] = []
    for part in word:
        if isinstance(part, Literal) and not part.quoted:
            atoms += filter(None, re.split(r"([{},])", part.text))
        else:
            atoms.append(part)
    words, waiting, work = list[Word](), [atoms], 0
    while waiting:
        atoms = waiting.pop()
        work += len(atoms)
        if len(words) + len(waiting) > _MOST_WORDS or work > limits.WORDS:
            raise limits.TooComplex(f"its braces expand to more than {_MOST_WORDS:,} words")
        if choices := _expand_one(atoms):
            waiting += reversed(choices)
        else:
            words.append(_word(atoms))
    return words


def _expand_one(atoms: list[_Atom]) -> list[list[_Atom]]:
    """Expand the leftmost pair of braces that holds a list or a range."""
    opened: list[list[int]] = []
    best: tuple[list[int], list[list[_Atom]]] | None = None
    for index, atom in enumerate(atoms):
        if atom == "{":
            opened.append([index])
        elif atom == "," and opened:
            opened[-1].append(index)
        elif atom == "}" and opened:
            cuts = [*opened.pop(), index]
            inner = atoms[index - 1]
            sequence = _range(inner) if index - cuts[0] == 2 and isinstance(inner, str) else []
            if (len(cuts) > 2 or sequence) and (best is None or cuts[0] < best[0][0]):
                best = cuts, sequence
    if best is None:
        return []
    cuts, sequence = best
    choices = sequence or [atoms[start + 1 : end] for start, end in itertools.pairwise(cuts)]
    return [atoms[: cuts[0]] + choice + atoms[cuts[-1] + 1 :] for choice in choices]


def _range(text: str) -> list[list[_Atom]]:
    if not (found := _RANGE.fullmatch(text)):
        return []
    first, last = (int(found[1]), int(found[2])) if found[1] else (ord(found[4]), ord(found[5]))
    step = (abs(int(found[3] or 1)) or 1) * (1 if last >= first else -1)
    numbers = range(first, last + (1 if step > 0 else -1), step)
    if len(numbers) > _LONGEST_RANGE:
        return [[Literal(str(first)[0] + UNKNOWN, True)]]
    width = max(len(found[1]), len(found[2])) if found[1] and re.search(r"(^|\.)-?0\d", text) else 0
    return [[Literal(f"{number:0{width}}" if found[1] else chr(number), True)] for number in numbers]


def _word(atoms: list[_Atom]) -> Word:
    word: Word = []
    for atom in atoms:
        if isinstance(atom, str) and word and isinstance(last := word[-1], Literal) and not last.quoted:
            last.text += atom
        else:
            word.append(Literal(atom) if isinstance(atom, str) else atom)
    return word
