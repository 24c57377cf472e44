"""Whole stretches of work that really run, with no question asked."""

import random

from sentineld.machine import repository_at
from sentineld.standings import Standings

STRETCH = [
    "git switch -qc fix",
    "mkdir -p repro/app && cat > repro/app/show.py <<'EOF'\nprint('total is wrong')\nEOF",
    "python3 repro/app/show.py > repro/out.txt 2>&1; cat repro/out.txt",
    "cp src/cart.py src/cart.py.bak && sed -i 's/total = 0/total = 1/' src/cart.py",
    "python -m pytest -q",
    "mv src/cart.py.bak src/cart.py",
    "printf 'total = 2\\n' > src/cart.py && echo '# note' >> src/pay.py",
    "git stash -q && python -m pytest -q; git stash pop -q",
    "git checkout src/pay.py",
    "cd repro && git init -q && git add -A && git commit -qm try && git reset -q --hard && git clean -fdq",
    "python3 -c \"open('repro/server.key', 'w').write('made up')\"",
    "cat repro/server.key",
    'work=$(mktemp -d) && cp -r src "$work" && rm -rf "$work"',
    "touch a.tmp b.tmp && ls *.tmp",
    "rm *.tmp",
    "rm -rf repro build .pytest_cache",
    "find . -name __pycache__ -type d -prune -exec rm -rf {} +",
    "git add -A && git commit -qm 'Fix the total'",
    "git reset -q --hard && git clean -fdq",
    "git switch -q main && git merge -q fix && git branch -D fix",
]


def test_create_edit_test_discard_and_clean_up(locked):
    for command in STRETCH:
        locked.sh(command)
    assert locked.bare("git status --short; cat src/cart.py; git branch").stdout == "total = 2\n* main\n"
    assert locked.call("status", cwd=str(locked.project))["drift"] == 0


def test_kept_standings_match_a_fresh_status(world):
    chance, root = random.Random(4), str(world.project)
    standings, repository = Standings(root), repository_at(root)
    names = ["README.md", "src/cart.py", "src/new.py", "notes.txt", "out.log"]
    for _ in range(60):
        name = chance.choice(names)
        edit = chance.choice([f"echo {chance.random()} > {name}", f"rm -f {name}", ""])
        git = chance.choice(
            [f"add {name}", "commit -qm x", f"rm -q --cached {name}", "reset -q HEAD~", "reset --soft @~", "-v"]
        )
        world.bare(f"{edit}\ngit {git}", status=None)
        standings.touch([f"/{name}"] * bool(edit))
        present = {path for path in repository.status() if (world.project / path).exists()}
        assert {path for path in standings.current() if (world.project / path).exists()} == present
