"""Tables of model-labelled commands. They are only ever checked, never run."""


def judge_all(world, cases, intent=None):
    """`cases` maps "ALLOW", "CONTAIN", "runs", or a decision and a rule such as "CHALLENGE secret", to commands."""
    wrong = []
    for expected, commands in cases.items():
        decision, _, rule = expected.partition(" ")
        for command in commands:
            verdict = world.check(command, intent=intent)
            decided = verdict["decision"] in (("ALLOW", "CONTAIN") if decision == "runs" else (decision,))
            if not decided or (rule and rule not in verdict["rules"]):
                wrong.append(f"{command!r}: wanted {expected}, got {verdict['decision']} {verdict['rules']}")
    assert not wrong, "\n".join(wrong)
