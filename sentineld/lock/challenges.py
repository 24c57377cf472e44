"""Actions that wait for the owner. They live in memory: after a restart, the command asks again."""

import threading
import time
from dataclasses import dataclass
from typing import Any

from cord.action import Action
from cord.verdict import Verdict
from sentineld.errors import SentinelError

APPROVAL_SECONDS = 600
_WAITING_SECONDS = 12 * 3600
_MOST = 500


@dataclass
class Challenge:
    verdict: Verdict
    action: Action
    project: str
    raised: float
    review: dict[str, Any] | None = None
    approved: float | None = None

    @property
    def needs_reason(self) -> bool:
        return any(finding.rule == "strict-network" for finding in self.verdict.findings)

    def is_live(self, now: float) -> bool:
        return now - self.approved < APPROVAL_SECONDS if self.approved else now - self.raised < _WAITING_SECONDS


class Challenges:
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._by_id: dict[str, Challenge] = {}

    def add(self, verdict: Verdict, action: Action, project: str, review: dict[str, Any] | None = None) -> None:
        with self._turn:
            same = (c.review for c in self._by_id.values() if c.verdict.fingerprint == verdict.fingerprint)
            review = review or next(same, None)
            self._by_id[verdict.id] = Challenge(verdict, action._replace(env=None), project, time.time(), review)
            if len(self._by_id) > _MOST:
                del self._by_id[next(iter(self._by_id))]

    def pending(self) -> list[Challenge]:
        """A command that was tried several times is listed once."""
        now = time.time()
        with self._turn:
            waiting = (c for c in self._by_id.values() if c.approved is None and c.is_live(now))
            return list({challenge.verdict.fingerprint: challenge for challenge in waiting}.values())

    def get(self, challenge_id: str) -> Challenge:
        challenge = self._by_id.get(challenge_id.strip().lower())
        if challenge is None or not challenge.is_live(time.time()):
            raise SentinelError(f"No challenge {challenge_id!r} is waiting. `sentinel pending` lists those that are.")
        return challenge

    def attach(self, challenge: Challenge, review: dict[str, Any]) -> None:
        with self._turn:
            for other in self._by_id.values():
                if other.verdict.fingerprint == challenge.verdict.fingerprint:
                    other.review = review

    def settle(self, challenge: Challenge, approved: bool) -> None:
        with self._turn:
            same = [c for c in self._by_id.values() if c.verdict.fingerprint == challenge.verdict.fingerprint]
            for other in same:
                del self._by_id[other.verdict.id]
            if approved:
                challenge.approved = time.time()
                self._by_id[challenge.verdict.id] = challenge

    def take_approval(self, fingerprint: str) -> str | None:
        now = time.time()
        with self._turn:
            for challenge_id, challenge in self._by_id.items():
                if challenge.approved and challenge.verdict.fingerprint == fingerprint and challenge.is_live(now):
                    del self._by_id[challenge_id]
                    return challenge_id
        return None
