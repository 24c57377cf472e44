"""How much CORD will read. Past a limit it refuses, because it cannot vouch for the rest."""

COMMAND_BYTES = 4 * 1024 * 1024
NESTING = 200
WORDS = 200_000
STEPS = 50_000
# The parser and the interpreter spend about a dozen Python frames on each level of nesting.
RECURSION = 40 * NESTING


class TooComplex(Exception):
    """The message names the limit that was passed."""
