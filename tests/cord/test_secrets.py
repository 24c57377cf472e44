import random
import time
import tomllib
from pathlib import Path

import pytest

from cord.secrets import SecretValues

TABLE = tomllib.loads((Path(__file__).parents[2] / "policies/secret_values.toml").read_text())
RULES = [(section, rule) for section in ("credential", "context") for rule in TABLE[section]]
SECRETS = SecretValues(TABLE)
TOKEN = "ghp_" + "FAKE" * 9


@pytest.mark.parametrize(("section", "rule"), RULES, ids=[rule["name"] for _, rule in RULES])
def test_examples(section, rule):
    alone = SecretValues({**TABLE, "credential": [], "context": [], section: [rule]})
    assert rule["match"] and rule["no_match"]
    for example in rule["match"]:
        for secrets in (alone, SECRETS):
            redacted = secrets.redact(example)
            assert "[redacted" in redacted and "FAKE" not in redacted and "0000" not in redacted
        assert SECRETS.find(example) == ([rule["name"]] if section == "credential" else [])
    for example in rule["no_match"]:
        assert SECRETS.redact(example) == example
        assert SECRETS.find(example) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"GH_TOKEN={TOKEN} gh pr list", "GH_TOKEN=[redacted:github-token] gh pr list"),
        ("psql postgres://app:FAKE@db/shop", "psql postgres://app:[redacted]@db/shop"),
        ("app --password 'two words' --fast", "app --password '[redacted]' --fast"),
        ("curl -H 'Cookie: a=1; b=2' host", "curl -H 'Cookie: [redacted]; [redacted]' host"),
        ("é\udcff TOKEN=é\udcfe \ud800", "é\udcff TOKEN=[redacted] \ud800"),
        ("PASSWORD='' make", "PASSWORD='' make"),
    ],
)
def test_the_rest_stays_readable(text, expected):
    assert SECRETS.redact(text) == expected


@pytest.mark.parametrize("tail", ["; rm -rf work", ";rm -rf work", "$(rm -rf work)", "`rm -rf work`", "\nrm -rf work"])
def test_a_command_after_any_secret_stays_visible(tail):
    for _, rule in RULES:
        for example in rule["match"]:
            end = max(example.rfind("FAKE"), example.rfind("0000")) + 4
            assert tail in SECRETS.redact(example[:end] + tail + example[end:])


@pytest.mark.parametrize(
    "text",
    [
        "echo 'token=';reboot;''",
        "A='TOKEN='x reboot now''",
        "A=\"'\" B='TOKEN='x reboot now''",
        "eval TOKEN='x reboot'",
        "ssh host TOKEN='x;reboot'",
        "TOKEN= reboot",
        "app --password\nreboot",
        "-----BEGIN PRIVATE KEY-----\n" + "FAKE" * 16 + "\nreboot\n-----END PRIVATE KEY-----",
    ],
)
def test_quotes_and_markers_do_not_swallow_a_command(text):
    assert "reboot" in SECRETS.redact(text)


def test_mixed_fragments_keep_their_substitutions_and_lines():
    pieces = ["TOKEN=", "--password ", "'", '"', "$(", "`", "\n", " ", "é", "\udc80", "x", "://a:", "@", "mysql -p"]
    generator = random.Random(1)
    for _ in range(3000):
        text = "".join(generator.choices(pieces, k=10))
        redacted = SECRETS.redact(text)
        assert [redacted.count(part) for part in ("$(", "`", "\n")] == [text.count(part) for part in ("$(", "`", "\n")]


@pytest.mark.parametrize("unit", ["a", "mysql ", "curl -u ", "://a:", "eyJ", "echo a|", "-----BEGIN "])
def test_four_megabytes_take_linear_time(unit):
    text = unit * (4_000_000 // len(unit)) + f"\n{TOKEN}"
    started = time.process_time()
    assert SECRETS.redact(text).endswith("\n[redacted:github-token]")
    assert time.process_time() - started < 2
