"""Word lists that a reader needs, kept in policy as entries that no program is named after."""

from cord.programs.call import Call
from cord.programs.options import Options
from cord.programs.verbs import perform


def judge_words(call: Call, entry: str, words: list[str], *options: str) -> bool:
    """Apply the rules of `entry` to `words`, as if those were operands. True when any matched."""
    program = call.analysis.policy.programs.find(entry)
    given = Options({option: [""] for option in options}, words)
    matching = [rule for rule in program.rules if rule.applies(given) is not None] if program else []
    for rule in matching:
        perform(rule.does, call, words)
    return bool(matching)
