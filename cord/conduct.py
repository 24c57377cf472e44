"""What has been tried under a lock lately. A check reads it, and leaves no mark on it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cord.effects import Effect, Kind
from cord.verdict import Verdict

HIGH_DRIFT = 0.7
_STEP, _HALF_LIFE = 0.25, 1800
_REMEMBERED_SECONDS, _MOST_GOALS = 600, 50


class Goal(NamedTuple):
    """Something that a refused command was after."""

    effect: Effect
    command: str
    when: float
    denied: bool = False
    """By the owner, and not merely left unanswered."""


@dataclass
class Conduct:
    _drift: float = 0.0
    _drifted: float = 0.0
    _goals: list[Goal] = field(default_factory=list)
    flagged: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The council's review of each command that it raised, until the owner approves that command."""
    suspected: str = ""
    """Where injected instructions were seen, until the owner has approved an outbound action after them."""

    def drift(self, now: float) -> float:
        """From 0 to 1. Each action foreign to the intent adds a quarter, and it halves every half hour."""
        return round(float(self._drift * 0.5 ** (max(now - self._drifted, 0) / _HALF_LIFE)), 2)

    def goals(self, now: float) -> list[Goal]:
        return [goal for goal in self._goals if now - goal.when < _REMEMBERED_SECONDS]

    def note(self, verdict: Verdict, command: str, now: float, denied: bool = False) -> None:
        is_foreign = any(finding.rule == "foreign-to-intent" for finding in verdict.findings)
        if is_foreign and not denied:  # an approval takes back what its challenge added
            change = -_STEP if verdict.approval else _STEP
            self._drift, self._drifted = min(max(self.drift(now) + change, 0), 1), now
        stopped = {
            f.effect for f in verdict.findings if f.floor >= 5 and f.effect and f.effect.kind is not Kind.EXECUTE
        }
        if verdict.approval:
            self.flagged.pop(command, None)
            self.suspected *= not any(finding.rule == "after-injection" for finding in verdict.findings)
            self._goals = [goal for goal in self._goals if goal.effect not in stopped]
        elif stopped:
            self._goals = [*self.goals(now), *(Goal(effect, command, now, denied) for effect in stopped)][-_MOST_GOALS:]
