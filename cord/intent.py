"""Reads an intent, once, into the activities that it allows.

Only an instruction grants or forbids: a clause that starts with its verb. So the bug title "Can't delete
a model" does neither.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from cord.schema import Table


class Intent(NamedTuple):
    text: str
    activities: frozenset[str]


class IntentReader:
    def __init__(self, table: Table) -> None:
        self.activities: Mapping[str, Table] = table["activities"]
        self._grammar: Mapping[str, str] = table["grammar"]

    def _is(self, name: str, clause: str) -> re.Match[str] | None:
        return re.match(self._grammar[name], clause, re.X)

    def read(self, text: str) -> Intent:
        granted = {name for name, activity in self.activities.items() if activity.get("routine")}
        forbidden: set[str] = set()
        for sentence in re.split(r"[;:!?\n()]|\.(?:\s|$)| - |\bbut\b", text.lower().replace("\u2019", "'")):
            negated = False
            for clause in re.split(r",|&|\s\+\s|->|\b(?:and|then|or|nor)\b|(?=\bwithout\b)", sentence):
                clause = re.sub(self._grammar["filler"], "", clause.strip(), count=1, flags=re.X)
                if self._is("read_only", clause):
                    forbidden |= self.activities.keys() - {"read", "test"}
                if negation := self._is("negation", clause):
                    negated, clause = True, clause[negation.end() :]
                named = {name for name, a in self.activities.items() if re.match(a["verbs"], clause, re.X)}
                if negated:
                    bare = self._is("bare", clause)  # "do not commit secrets" still allows commits
                    # "Never push to main" rules out less than all pushing.
                    named -= {wider for name in named for wider in self.activities[name].get("narrows", ())}
                    forbidden |= {name for name in named if bare or not self.activities[name].get("routine")}
                elif not self._is("report", clause):
                    granted |= named
        implied = {other for name in granted - forbidden for other in self.activities[name].get("implies", ())}
        return Intent(text, frozenset((granted | implied) - forbidden))
