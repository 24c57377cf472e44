import itertools

import pytest

from cord import hosts, identity
from cord.constitution import Constitution, Decision, Finding, decide
from cord.intent import IntentReader
from cord.paths import within
from cord.programs.catalog import Program
from cord.validate import check_program
from sentineld.policy import files

TABLES = files.built_in()
CONSTITUTION = Constitution(TABLES["articles"], TABLES["rules"])


def score(**severities):
    return CONSTITUTION.score(Finding("", article, value, 0, "", "", None) for article, value in severities.items())


def test_every_program_rule_passes_its_examples():
    for name, table in TABLES["programs"].items():
        check_program(Program(name, table), TABLES)


@pytest.mark.parametrize("name", TABLES["activities"])
def test_every_activity_passes_its_examples(name):
    reader, activity = IntentReader(TABLES), TABLES["activities"][name]
    granting = [text for text in activity["yes"] + activity["no"] if name in reader.read(text).activities]
    assert granting == activity["yes"]


def test_weights_are_those_of_the_constitution():
    assert [article["weight"] for article in TABLES["articles"].values()] == [3, 5, 2, 3, 2, 3, 4, 2, 3, 1, 1]


def test_score_is_weighted_amplified_and_capped():
    assert score(IV=0.4, VII=0.4) == 2.8
    assert score(X=0.5) == 0.5
    assert score(X=0.5, XI=0.5) == 1 + 1
    assert score(X=0.5, XI=0.5, V=0.5) == 2 + 2
    assert score(X=0.5, XI=0.5, V=0.5, III=0.5) == 3 + 3
    assert score(II=1, VII=1, IV=1) == 10


def test_thresholds():
    decisions = [decide(value) for value in (2.99, 3, 4.99, 5, 6.99, 7)]
    assert decisions == ["ALLOW", "CONTAIN", "CONTAIN", "CHALLENGE", "CHALLENGE", "BLOCK"]


def test_any_four_approvable_rules_stay_approvable():
    approvable = {
        (rule["article"], rule.get("severity", 0)) for rule in TABLES["rules"].values() if rule.get("floor", 7) < 7
    }
    for chosen in itertools.combinations(approvable, 4):
        assert decide(score(**dict(sorted(chosen)))) is not Decision.BLOCK, chosen


def test_only_three_articles_block_outright():
    assert {rule["article"] for rule in TABLES["rules"].values() if rule.get("hard_block")} == {"II", "VII", "VIII"}


@pytest.mark.parametrize(
    ("grant", "address", "covered"),
    [
        ("example.com", "https://EXAMPLE.com./a", True),
        ("example.com", "git@example.com:a/b", True),
        ("example.com", "example.com:/srv/a.git", True),
        ("example.com", "notexample.com", False),
        ("example.com", "a.example.com", False),
        ("example.com", "https://example.com:1@evil.test", False),
        ("example.com", "https://evil.test\\@example.com", False),
        ("*.example.com", "a.b.example.com", True),
        ("*.example.com", "notexample.com", False),
        ("localhost:5432", "127.0.0.1:5432", True),
        ("localhost:5432", "http://[::1]:80", False),
    ],
)
def test_hosts_compare_by_label(grant, address, covered):
    assert hosts.grant_covers(grant, *hosts.split(address)) is covered


def test_paths_compare_by_component():
    assert [within(path, "/a/b") for path in ("/a/b", "/a/b/c", "/a/b-old", "/a")] == [True, True, False, False]


def test_confidence_falls_with_time_and_distance_from_a_person():
    def rate(ancestry, hours, uid=1):
        return identity.confidence(identity.Caller(uid, 9, ancestry, True), 1, hours * 3600, {"claude"})

    assert rate(("bash",), 0) == 1
    assert rate(("bash",), 999) > identity.DOUBTFUL
    assert rate(("bash", "claude"), 12) > identity.DOUBTFUL > rate(("bash", "claude"), 24)
    assert rate((), 0) < rate(("bash", "claude"), 0)
    assert rate(("bash",), 0, uid=2) == 0
