"""The result of judging an action."""

from typing import NamedTuple

from cord.constitution import Decision, Finding
from cord.display import shorten, visible
from cord.effects import Effect, Kind

_MOST_LISTED = 40


class Step(NamedTuple):
    name: str
    result: str


class Verdict(NamedTuple):
    id: str
    decision: Decision
    score: float
    effects: tuple[Effect, ...]
    findings: tuple[Finding, ...]
    """The gravest first."""
    fingerprint: str = ""
    """What an approval is bound to. Empty unless the owner can approve it."""
    approval: str = ""
    """The id of the challenge whose approval this run uses up."""
    steps: tuple[Step, ...] = ()
    scripts: tuple[str, ...] = ()

    @property
    def unconfined(self) -> bool:
        return bool(self.approval) and any(finding.unconfined for finding in self.findings)

    @property
    def runs(self) -> bool:
        return self.decision in (Decision.ALLOW, Decision.CONTAIN) or bool(self.approval)

    @property
    def decided_by(self) -> str:
        return "owner" if self.approval else self.findings[0].rule if self.findings else "no rule"

    @property
    def grounds(self) -> list[Finding]:
        """The findings worth telling: beside one that stops the action, the mild ones are noise."""
        stopping = [finding for finding in self.findings if finding.floor >= 5]
        return (stopping or list(self.findings))[:_MOST_LISTED]

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(f"{shorten(f.why, 1000)} (Article {f.article}, {f.rule})" for f in self.grounds))

    @property
    def alternatives(self) -> list[str]:
        return list(dict.fromkeys(shorten(finding.instead, 1000) for finding in self.grounds if finding.instead))

    def refusal(self) -> str:
        lines = [f"sentinel: {self.decision} {self.id} (score {self.score:g}). Nothing was run."]
        lines += [f"  why: {reason}" for reason in self.reasons[:8]]
        lines += [f"  instead: {alternative}" for alternative in self.alternatives[:8]]
        if self.fingerprint:
            lines.append(f"  To run it once, the owner types `sentinel approve {self.id}`; then repeat the command.")
        return "".join(visible(line) + "\n" for line in lines)

    def described(self) -> dict[str, object]:
        return {
            "id": self.id,
            "decision": str(self.decision),
            "score": self.score,
            "reasons": self.reasons,
            "alternatives": self.alternatives,
            "rules": list(dict.fromkeys(finding.rule for finding in self.grounds)),
            "effects": self.described_effects(),
            "steps": [{"step": step.name, "result": step.result} for step in self.steps],
        }

    def described_effects(self, most: int | None = _MOST_LISTED) -> list[str]:
        """Reads and known programs come last, and are the first to be left out."""
        ordered = sorted(self.effects, key=lambda effect: effect.kind is Kind.READ or effect.how == "known")
        opaque = {effect.target for effect in self.effects if effect.how == "opaque"}
        said = (str(effect) for effect in ordered if effect.how != "known" or effect.target not in opaque)
        lines = [shorten(line, 1000) for line in dict.fromkeys(said)]
        return lines if most is None or len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]
