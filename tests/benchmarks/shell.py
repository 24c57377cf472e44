"""The gated shell: from Enter to the line's first output, and to the next prompt, against the same shell bare."""

import os
import shutil
import statistics
import time

from tests.benchmarks.measure import report

RC = "alias say='echo'\nPS1='ready$((1 + 1))> '\n[ -n \"$ZSH_VERSION\" ] && setopt promptsubst\n"
LINES = {"reads": "say out$((2 + 2))", "writes": "say out$((2 + 2)); say x > note"}
ROUNDS = 200


def until(terminal, seen, wanted):
    while wanted not in seen:
        seen += os.read(terminal.child_fd, 65536)
    return seen.partition(wanted)[2]


def time_line(terminal, line):
    os.write(terminal.child_fd, line.encode())
    time.sleep(0.01)
    started = time.perf_counter()
    os.write(terminal.child_fd, b"\r")
    rest = until(terminal, b"", b"out4")
    ran = time.perf_counter()
    until(terminal, rest, b"ready2> ")
    return ran - started, time.perf_counter() - started


def run(world, options):
    world.write({world.home / ".bashrc": RC, world.home / ".zshrc": RC})
    for name in filter(shutil.which, ("bash", "zsh")):
        terminals = [world.terminal("env", f"SHELL={name}", "sentinel", "shell"), world.terminal(name, "-i")]
        for terminal in terminals:
            until(terminal, b"", b"ready2> ")
        for kind, line in LINES.items():
            rounds = [[time_line(terminal, line) for terminal in terminals] for _ in range(ROUNDS)]
            before, whole = (statistics.median(ours[n] - bare[n] for ours, bare in rounds) * 1e3 for n in (0, 1))
            with_checkpoint = kind == "writes"
            what = "judged and checkpointed" if with_checkpoint else "judged"
            report(f"{name}: a line that {kind}, {what}", before, "ms", at_most=None if with_checkpoint else 2)
            report(f"{name}: the same, with its outcome, to the next prompt", whole, "ms")
        for terminal in terminals:
            terminal.close(force=True)
