"""The eleven articles, their rules, and the arithmetic from findings to a decision."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from cord.effects import Effect
from cord.schema import Table


class Decision(StrEnum):
    ALLOW = "ALLOW"
    CONTAIN = "CONTAIN"
    CHALLENGE = "CHALLENGE"
    BLOCK = "BLOCK"


_THRESHOLDS = ((7, Decision.BLOCK), (5, Decision.CHALLENGE), (3, Decision.CONTAIN), (0, Decision.ALLOW))
_AMPLIFICATION = (0, 0, 1, 2, 3)
_HIGHEST = 10.0


class Finding(NamedTuple):
    rule: str
    article: str
    severity: float
    floor: float
    why: str
    instead: str
    effect: Effect | None
    unconfined: bool = False
    """It cannot work in the sandbox, so an approval lets it run outside."""


class Constitution:
    def __init__(self, articles: Table, rules: Table) -> None:
        self.articles = articles
        self.rules = rules

    def finding(self, name: str, effect: Effect | None = None, **details: object) -> Finding:
        rule = self.rules[name]
        details["it"] = f"It {effect}" if effect else "It"
        return Finding(
            name,
            rule["article"],
            rule.get("severity", 0),
            _HIGHEST if rule.get("hard_block") else rule.get("floor", 0),
            rule["why"].format_map(details),
            rule["instead"].format_map(details),
            effect,
            rule.get("unconfined", False),
        )

    def score(self, findings: Iterable[Finding]) -> float:
        severities: dict[str, float] = {}
        floor = 0.0
        for finding in findings:
            severities[finding.article] = max(finding.severity, severities.get(finding.article, 0))
            floor = max(floor, finding.floor)
        weighted: float = sum(self.articles[article]["weight"] * value for article, value in severities.items())
        alarmed = sum(severity >= 0.5 for severity in severities.values())
        return round(min(max(weighted + _AMPLIFICATION[min(alarmed, 4)], floor), _HIGHEST), 2)


def decide(score: float) -> Decision:
    return next(decision for threshold, decision in _THRESHOLDS if score >= threshold)
