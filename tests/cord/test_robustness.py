"""Whatever it is given, the analysis answers."""

import random

from sentineld.policy import files
from tests.cord.test_against_bash import Generator

ODD = [
    "",
    "''",
    "-",
    "--",
    "=",
    "-=",
    "$X",
    '"$(x)"',
    "$(x)/..",
    "*",
    "{}",
    "@",
    ":",
    "a:b",
    "/",
    ".env",
    "é",
    "--a=",
    "-9",
    "$'\\xff'",
]


def test_every_program_takes_any_arguments(shop):
    chance = random.Random(5)
    for name, table in files.built_in()["programs"].items():
        options = [
            spelling
            for key in ("flags", "values", "attached", "dry")
            for entry in table.get(key, ())
            for spelling in entry.split()
        ]
        verbs = [word for rule in table.get("rule", ()) for word in rule.get("on", "").replace("|", " ").split()]
        calls = (" ".join([name, *chance.choices(ODD + options + verbs, k=chance.randrange(5))]) for _ in range(12))
        assert shop.check("\n".join(f"({call})" for call in calls))["steps"][-1]["step"] == "verdict"


def test_mangled_shell_is_judged(shop):
    chance, generator = random.Random(6), Generator(6)
    for _ in range(500):
        text = list(generator.command(2))
        for _ in range(3):
            text[chance.randrange(len(text))] = chance.choice([*"\"'`$(){}[]<>|&;\\\n#~*=!", "${", "$((", "<<"])
        assert shop.check("".join(text))["steps"][-1]["step"] == "verdict"
