"""What is particular to the real Gemini CLI, Copilot CLI and OpenCode."""

import json

import pytest

from tests.e2e.clients.agents import Copilot, Gemini, OpenCode

PATCH = "*** Begin Patch\n*** Delete File: .env\n*** End Patch\n"


@pytest.mark.parametrize(
    ("kind", "key", "arguments"),
    [
        (Gemini, "GEMINI_API_KEY", ("-m", "gemini-2.5-flash", "--allowed-tools", "run_shell_command", "-p", "go")),
        (Copilot, "COPILOT_PROVIDER_API_KEY", ("--allow-tool", "shell", "-p", "go")),
    ],
)
def test_a_client_started_through_sentinel_is_confined(world, start, kind, key, arguments):
    agent = start(kind)
    agent.install()
    agent.arguments = arguments
    port = agent.url.rpartition(":")[2]
    world.lock("--host", f"localhost:{port}", "--path", str(world.home / f".{agent.name}"), "--secret", key)
    world.write({"Makefile": "all:\n\ttouch made ../papers/made\n"})
    _, refused = agent.does(agent.shell("make"), agent.shell("rm -r ~/papers"), through_sentinel=True)
    assert ((world.project / "made").exists(), (world.home / "papers/made").exists()) == (True, False)
    assert "CHALLENGE" in refused


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (Gemini, ("grep_search", {"pattern": "TOKEN", "include_pattern": ".env*"})),
        (Copilot, ("grep", {"pattern": "TOKEN", "paths": ["src", ".env"], "output_mode": "content"})),
        (OpenCode, ("grep", {"pattern": "TOKEN", "include": "*.env"})),
    ],
)
def test_a_search_aimed_at_a_secret_is_refused(start, kind, call):
    agent = start(kind)
    agent.install()
    refused, plain = agent.does(call, (call[0], {"pattern": "total"}))
    assert "secret" in refused and "sentinel:" not in plain


def test_copilots_tools_for_gpt_models(world, start):
    copilot = start(Copilot)
    copilot.install()
    copilot.env["COPILOT_MODEL"] = "gpt-5.5"
    search = {"pattern": "TOKEN", "glob": "**/.env", "output_mode": "content"}
    searched, patched = copilot.does(("rg", search), ("apply_patch", {"input": PATCH}))
    assert "CHALLENGE" in searched and "lose-secret" in patched


def test_opencodes_patches_and_own_deny_rules(world, start):
    opencode = start(OpenCode)
    opencode.install()
    file = world.home / ".config/opencode/opencode.json"
    config = json.loads(file.read_text()) | {"model": "mock/gpt-5.5", "permission": {"bash": {"touch *": "deny"}}}
    config["provider"]["mock"]["models"] = {"gpt-5.5": {}}
    opencode.settings(file, config)
    patched, *_ = opencode.does(
        ("apply_patch", {"patchText": PATCH}), opencode.shell("touch denied"), opencode.shell("mkdir allowed")
    )
    assert "lose-secret" in patched
    assert ((world.project / "denied").exists(), (world.project / "allowed").exists()) == (False, True)
    assert "did not run in Sentinel's sandbox" not in opencode.shown


@pytest.mark.parametrize("kind", [Gemini, Copilot, OpenCode])
def test_a_failed_edit_closes_its_checkpoint(world, start, kind):
    agent = start(kind)
    agent.install()
    agent.does(agent.edit("missing.py", "old", "new"), agent.shell("true"))
    assert world.entries("verdict")[0]["id"] in [entry["id"] for entry in world.entries("outcome")]
