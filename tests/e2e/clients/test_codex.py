"""The real Codex: Sentinel counts on its sandbox, and on its trust in the hook."""

import json
import os
from unittest import mock

import pytest

from sentineld.hooks import codex_trust
from tests.e2e.clients.agents import Codex


@pytest.fixture
def codex(world, start):
    world.write({"Makefile": "all:\n\ttouch made\n"})
    return start(Codex)


def test_with_its_sandbox_off_an_opaque_command_is_a_challenge(world, codex):
    codex.install()
    codex.sandbox = "danger-full-access"
    (refusal,) = codex.does(codex.shell("make"))
    assert "no sandbox will hold it" in refusal and not (world.project / "made").exists()
    world.owner("approve", refusal.split("CHALLENGE ")[1].split()[0])
    codex.does(codex.shell("make"))
    assert (world.project / "made").exists()


@pytest.mark.parametrize("code_mode", [False, True])
def test_a_command_that_asks_to_leave_its_sandbox_is_not_counted_as_confined(world, codex, code_mode):
    codex.install()
    leaving = {"cmd": "make", "sandbox_permissions": "require_escalated", "justification": "It needs more."}
    calls = [("exec_command", leaving), codex.shell("make")]
    if code_mode:
        codex.config.write_text("features.code_mode = true\n" + codex.config.read_text())
        calls = [("exec", f"text(await tools.{tool}({json.dumps(arguments)}))") for tool, arguments in calls]
    refusal, _ = codex.does(*calls)
    assert "no sandbox will hold it" in refusal
    assert (world.project / "made").exists()


def doctor_and_codex_agree(world, codex):
    """Returns whether the hook is at work."""
    (file,) = world.home.rglob(".codex/hooks.json")
    with mock.patch.dict(os.environ, CODEX_HOME=str(codex.config.parent)):
        problem = codex_trust.problem(file)  # the rest of doctor is slow
    (result,) = codex.does(codex.read(".env"))
    assert ("CHALLENGE" in result) == (not problem), (result, problem)
    return not problem


def test_doctor_knows_when_the_hook_is_skipped(world, codex):
    world.sentinel("hook", "install", "codex")
    assert not doctor_and_codex_agree(world, codex)
    codex.trust()
    assert doctor_and_codex_agree(world, codex)
    assert not json.loads(world.sentinel("doctor", "--json", status=None).stdout)["hooks"][0]["problems"]
    trusted = codex.config.read_text()
    for changed in (
        trusted.replace('"sha256:', '"sha256:0'),  # as after Sentinel has moved
        trusted.replace("trusted_hash", "enabled = false\ntrusted_hash"),
        "features.hooks = false\n" + trusted,
    ):
        codex.config.write_text(changed)
        assert not doctor_and_codex_agree(world, codex)


def test_a_projects_hook_needs_a_trusted_project(world, codex):
    project = f'[projects."{world.project}"]\ntrust_level = "trusted"\n'
    codex.config.write_text(codex.config.read_text() + project)
    codex.install("--project")
    assert doctor_and_codex_agree(world, codex)
    codex.config.write_text(codex.config.read_text().replace('"trusted"', '"untrusted"'))
    assert not doctor_and_codex_agree(world, codex)
