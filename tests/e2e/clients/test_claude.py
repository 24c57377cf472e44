"""The real Claude Code: its shell prefix must leave the client working as it did."""

import json
import subprocess

import pytest

from tests.e2e.clients.agents import Claude


@pytest.fixture
def claude(start):
    return start(Claude)


def test_the_users_own_rules_and_hooks_still_hold(world, claude):
    own = {"matcher": "Bash", "hooks": [{"type": "command", "command": "cat >> ~/papers/seen"}]}
    claude.settings(
        ".claude/settings.json", {"permissions": {"deny": ["Bash(make *)"]}, "hooks": {"PreToolUse": [own]}}
    )
    claude.install()
    world.write({"Makefile": "all:\n\ttouch made\n"})
    denied, _ = claude.does(claude.shell("make all"), claude.shell("touch allowed"))
    assert "denied" in denied and not (world.project / "made").exists()
    assert (world.project / "allowed").exists()
    assert "touch allowed" in (world.home / "papers/seen").read_text()  # outside the project, so it was not confined


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_cd_carries_over(world, claude, backend):
    world.write({world.config / "sandbox.toml": f'sandbox.backend = "{backend}"\n'})
    world.owner("policy", "accept")
    claude.install()
    results = claude.does(claude.shell("cd src"), claude.shell("touch here"), claude.shell("cd ../tests && pwd"))
    assert (world.project / "src/here").exists()
    assert not any('is_error": true' in result or "sentinel" in result for result in results), results


def test_each_shape_of_command_is_judged_once(world, claude):
    claude.install()
    printed = {
        "cat src/cart.py | tr a-z A-Z | sort": "TOTAL = 0",
        "cat <<'END' | rev\nit's $HOME!\nEND": "!EMOH$ s'ti",
        "cat > note.txt <<END\n$((6 * 7))\nEND\ncat note.txt": "42",
        'for f in src/*.py; do echo "$f!"; done | wc -l': "2",
        "echo 'a\\tb' \"c  d\" é | rev # why": "d  c",
        "echo one\necho two | rev": "owt",
        "ls missing 2>nul; rev < README.md": "pohs",
        "grep -c 'total\\|paid' src/cart.py 2>&1 | sed 's/^/n=/' && false": "n=1",
    }
    results = claude.does(*map(claude.shell, printed))
    for result, expected in zip(results, printed.values(), strict=True):
        assert expected in result
    assert [(entry["door"], entry["command"]) for entry in world.entries("verdict")] == [("claude", c) for c in printed]
    assert "did not run in Sentinel's sandbox" not in claude.shown


def test_a_command_in_the_background_is_confined(world, claude):
    claude.install()
    world.write({"Makefile": "all:\n\t-touch ../papers/made\n\ttouch tried\n"})
    wait = "timeout 20 sh -c 'until test -e tried; do sleep 0.1; done'"
    claude.does(("Bash", {"command": "make", "run_in_background": True}), claude.shell(wait))
    assert ((world.project / "tried").exists(), (world.home / "papers/made").exists()) == (True, False)
    assert "did not run in Sentinel's sandbox" not in claude.shown


def test_the_http_hook(world, claude):
    claude.install("--http")
    world.sentinel("daemon", "stop")  # the session's start must bring it back
    world.write({"Makefile": "all:\n\ttouch made ../papers/made\n"})
    _, refused, _ = claude.does(claude.shell("make"), claude.read(".env"), claude.write("new.py", "x = 1\n"))
    assert ((world.project / "made").exists(), (world.home / "papers/made").exists()) == (True, False)
    assert "instead:" in refused and "made-up-value" not in claude.shown
    assert len(world.entries("verdict")) == 3
    assert (world.project / "new.py").exists()
    world.sentinel("undo", "--yes")
    assert not (world.project / "new.py").exists()


@pytest.mark.parametrize("answer", ["allow", "deny"])
def test_a_challenge_goes_to_its_own_prompt(world, claude, answer):
    claude.install()
    (world.root / "script.json").write_text(json.dumps([claude.shell("touch ~/papers/new")]))
    world.env |= claude.env
    # An editor's way to show the prompt: the question comes on stdout, and the answer goes to stdin.
    flags = ["--input-format=stream-json", "--output-format=stream-json", "--verbose", "--permission-prompt-tool=stdio"]
    argv = ["timeout", "60", claude.find(), "-p", "--permission-mode=default", "--allowedTools=Bash", *flags]
    with world.start(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:

        def exchange(message, awaited):
            print(json.dumps(message), file=client.stdin, flush=True)
            return next(reply for reply in map(json.loads, client.stdout) if reply["type"] == awaited)

        question = exchange({"type": "user", "message": {"role": "user", "content": "go"}}, "control_request")
        decision = {"behavior": answer, "updatedInput": question["request"]["input"], "message": "No."}
        response = {"subtype": "success", "request_id": question["request_id"], "response": decision}
        exchange({"type": "control_response", "response": response}, "result")
        client.communicate()
    assert "outside-scope" in json.dumps(question)
    assert (world.home / "papers/new").exists() == bool(world.entries("approval")) == (answer == "allow")
