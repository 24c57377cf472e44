"""Which past verdicts would the user's changed policy alter?"""

import dataclasses
import itertools
from typing import Any

from cord import pipeline
from cord.action import Action, Shell
from cord.conduct import Conduct
from cord.identity import Caller
from sentineld.audit import query, segments
from sentineld.callers import Peer
from sentineld.errors import SentinelError
from sentineld.guard import Guard
from sentineld.machine import LocalMachine


def replay(guard: Guard, caller: Caller, count: int, env: dict[str, str]) -> dict[str, Any]:
    """Both policies judge the machine as it is now, so that the policy is all that differs."""
    proposed = guard.policies.proposed()
    if proposed.problem:
        raise SentinelError(proposed.problem)
    base = guard.policies.build(proposed.texts)
    entries = query.newest_first(segments.listed(), query.Filter(kinds=("verdict", "check")))
    commands = (entry for entry in entries if entry.get("door") not in ("undo", "network"))
    distinct = {(entry["command"], entry["cwd"]): entry for entry in reversed(list(itertools.islice(commands, count)))}
    changes = []
    for (command, cwd), entry in distinct.items():
        found = guard.find(cwd)
        action = Action(Shell(command), cwd, env, guard.confinement(found, Peer(caller, None)))
        in_force = guard.context(found, cwd, caller, "replay", "replay")
        in_force.audit, in_force.conduct = lambda entry: None, Conduct()
        policy = base.restricted_like(in_force.policy)
        changed = dataclasses.replace(in_force, policy=policy, machine=LocalMachine(policy, cwd))
        before, after = pipeline.judge(action, in_force), pipeline.judge(action, changed)
        if before.decision is not after.decision:
            decisions = {"before": str(before.decision), "after": str(after.decision)}
            changes.append({"id": entry["id"], "command": command, **decisions, "reasons": after.reasons})
    guard.record("policy", caller, change="replay", sha256=proposed.digest, judged=len(distinct), altered=len(changes))
    return {"judged": len(distinct), "changes": changes}
