"""Checkpoints and undo in a large project, beside a shadow git repository."""

import os
import random
import statistics

import psutil

from sentineld.client import Client
from tests.benchmarks.measure import report, seconds


def fill(project, count):
    """Text files of about 3.5 kB, a hundred to a folder; three fifths of them under `doomed`."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz_", k=chance.randint(2, 12))) for _ in range(5000)]
    lines = [" ".join(chance.choices(words, k=6)) + "\n" for _ in range(50_000)]
    for number in range(count):
        folder = project / ("doomed" if number % 500 < 300 else "kept") / str(number // 5000) / str(number // 100)
        if not number % 100:
            folder.mkdir(parents=True)
        (folder / f"{number}.py").write_text("".join(chance.choices(lines, k=chance.randint(5, 140))))
    os.sync()


def timed(action):
    os.sync()
    return seconds(action)


def run(world, options):
    large, count = world.home / "large", options.files
    fill(large, count)
    git = f"git -c gc.auto=0 --git-dir={world.root}/shadow --work-tree=."
    theirs = timed(lambda: world.bare(f"{git} init -q && {git} add -A && {git} commit -qm first", cwd=large))
    ours = timed(lambda: world.lock(cwd=large))
    report(f"first checkpoint of {count:,} files, with the lock", ours, "s")
    report("the same, against shadow git", ours / theirs, "x", at_most=0.5)

    def edit_then(command):
        (large / "kept/edited.py").write_text(str(random.random()))
        return seconds(lambda: world.sh(command, cwd=large))

    # Only a command that may write takes a checkpoint.
    pairs = [(edit_then("cat kept/edited.py"), edit_then("cat kept/edited.py >> kept/log.txt")) for _ in range(100)]
    reading, writing = (statistics.median(times) for times in zip(*pairs, strict=True))
    report("a checkpoint adds, with a file changed before and one during", (writing - reading) * 1e3, "ms", at_most=3)

    world.bare(
        f"cp -r {world.root}/shadow .git && git config core.bare false && git config --unset core.worktree", cwd=large
    )
    world.sentinel("undo", "--list", cwd=large)
    with Client(world.connect()) as daemon:

        def edit_then_check(command):
            (large / "kept/edited.py").write_text(str(random.random()))
            return seconds(lambda: daemon.call("check", command=command, cwd=str(large), env=world.env))

        report("first verdict that needs git's status", edit_then_check("git reset --hard") * 1e3, "ms")
        for command in ("git reset --hard", "rm -rf doomed", "rm kept/edited.py"):
            median = statistics.median(edit_then_check(command) for _ in range(50))
            report(f"after that, and after an edit: {command}", median * 1e3, "ms", at_most=5)

    world.sh("rm -rf doomed", cwd=large)
    world.sentinel("undo", "--list", cwd=large)
    ours = timed(lambda: world.sentinel("undo", "--yes", cwd=large))
    world.sentinel("undo", "--list", cwd=large)
    report(
        "daemon memory",
        psutil.Process(world.pid).memory_info().rss / 1e6,
        "MB",
        at_most=150 if count <= 50_000 else None,
    )
    world.sentinel("daemon", "stop")
    report("first command after a restart", seconds(lambda: world.sh("touch kept/new", cwd=large)), "s")
    world.sentinel("daemon", "stop")
    world.bare("rm -rf doomed", cwd=large)
    theirs = timed(lambda: world.bare(f"{git} checkout -q HEAD -- doomed", cwd=large))
    report(f"undoing the deletion of {count * 3 // 5:,} files", ours, "s")
    report("the same, against git", ours / theirs, "x", at_most=0.5)
