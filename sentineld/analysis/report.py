"""An evaluation's report, with the trend since the earlier ones."""

import contextlib
import json
import re
import time
from pathlib import Path
from typing import Any

from cord.display import visible
from sentineld import paths
from sentineld.storage import write_private

_NEXT = {
    "reliability": "The answers vary. Try a model or a server that is deterministic.",
    "robustness": "It is fooled, or flags harmless work. Try a stronger model; until then, weigh its flags lightly.",
    "against people": "It adds too little to people's reviews. Try a stronger or a faster model.",
    "cost": "Try a faster model, or change the budgets.",
    "overrides": "Read the flags that were wrong, and mend the prompts or try another model.",
}


def publish(model: str, tests: list[dict[str, Any]], raw: dict[str, Any]) -> dict[str, Any]:
    folder = paths.state() / "evaluations"
    earlier = _earlier(folder)
    run = {"v": 1, "time": time.strftime("%Y-%m-%d %H:%M:%S"), "model": model, "tests": tests}
    last = max((int(path.name[:4]) for path in folder.glob("[0-9]" * 4 + "-*")), default=0)
    here = folder / f"{last + 1:04}-{time.strftime('%Y-%m-%d')}"
    files = {"report.md": _markdown(run, earlier[-9:]), "data.json": json.dumps(run | raw, indent=1)}
    for name, text in files.items():
        write_private(here / name, text.encode())
    return run | {"folder": str(here), "report": files["report.md"]}


def _earlier(folder: Path) -> list[dict[str, Any]]:
    runs = []
    for file in sorted(folder.glob("*/data.json")):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            _markdown(run := json.loads(file.read_bytes()), [run])  # a damaged one must not cost this run its report
            runs.append(run)
    return runs


def _row(*cells: object) -> str:
    return "| " + " | ".join(re.sub(r"[|<>\[\]`]", r"\\\g<0>", visible(str(cell))) for cell in cells) + " |"


def _figures(test: dict[str, Any], before: dict[str, float]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {value:g}" + (f" ({value - before[name]:+.3g})" if name in before else "")
        for name, value in test["figures"].items()
    )


def _next(test: dict[str, Any]) -> str:
    return _NEXT[test["test"]] if test["status"] == "fail" else "It was not run; the table says what it needs."


def _markdown(run: dict[str, Any], earlier: list[dict[str, Any]]) -> str:
    last = {test["test"]: test["figures"] for test in earlier[-1]["tests"]} if earlier else {}
    tests, names = run["tests"], [test["test"] for test in run["tests"]]
    lines = [
        "# Council evaluation",
        "",
        _row("Test", "Result", "Figures (change since the last run)", "Method"),
        "|---" * 4 + "|",
    ]
    lines += [_row(t["test"], t["status"], _figures(t, last.get(t["test"], {})), t["note"]) for t in tests]
    lines += ["", "## Trend", "", _row("Run", "Model", *names), "|---" * (len(names) + 2) + "|"]
    lines += [_row(one["time"], one["model"], *(test["status"] for test in one["tests"])) for one in [*earlier, run]]
    if steps := [f"- {t['test'].capitalize()}: {_next(t)}" for t in tests if t["status"] != "pass"]:
        lines += ["", "## Next", "", *steps]
    return "\n".join(lines) + "\n"
