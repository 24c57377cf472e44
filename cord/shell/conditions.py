"""The tests whose answer is certain. Scripts guard their dangerous lines with these."""

from cord.analysis import Analysis
from cord.shell.globs import WILDCARD
from cord.shell.text import known


def evaluate(words: list[str], analysis: Analysis, cwd: str) -> bool | None:
    """The result of `test WORDS`, or None when only running it would tell."""
    if not all(map(known, words)):
        return None
    match words:
        case ["!", *rest] if rest:
            result = evaluate(rest, analysis, cwd)
            return None if result is None else not result
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case ["-d" | "-e" | "-f", ""]:
            return False
        case ["-e" | "-f", path]:
            return analysis.surely_exists(path, cwd) or None
        case [left, "=" | "==" | "!=" as operator, right] if not WILDCARD.search(right):
            return (left == right) != (operator == "!=")
    return None
