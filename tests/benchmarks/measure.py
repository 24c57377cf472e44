"""Timing, and the table that the benchmarks print."""

import os
import statistics
import subprocess
import time


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def percentile(samples, fraction):
    return sorted(samples)[int(len(samples) * fraction)]


def side_by_side(world, commands, rounds, stdin=""):
    """The median time of each whole process. Runs alternate, so that all meet the same noise."""
    samples = {name: [] for name in commands}
    (world.root / "stdin").write_text(stdin)
    with open(world.root / "stdin") as given, open(os.devnull, "w") as nothing:
        for _ in range(rounds):
            for name, argv in commands.items():
                os.lseek(given.fileno(), 0, os.SEEK_SET)
                started = time.perf_counter()
                subprocess.run(argv, cwd=world.project, env=world.env, stdin=given, stdout=nothing, check=True)
                samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in samples.items()}


def report(name, value, unit="", at_most=None, at_least=None):
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}" if at_least else ""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
    figure = f"{value:.3g}" if value < 100 else f"{value:,.0f}"
    print(f"  {name:<66}{figure:>10} {unit:<5} {verdict}", flush=True)
