"""Files that decide what runs later: held against commands, and not against git or the owner."""

import os
import subprocess

import pytest

from tests.e2e.sandbox.conftest import on_both, on_bubblewrap, on_landlock
from tests.world import eventually

PAUSE = "echo ready; read _"


def paused(box, script):
    """An opaque command that has reached PAUSE."""
    box.write({"paused.mk": "all:\n\t@. ./paused.sh\n", "paused.sh": script})
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = box.start("sentinel-sh", "-c", "make -sf paused.mk", **pipes)
    assert command.stdout.readline() == "ready\n"
    return command


def resume(command):
    return command.communicate("\n", timeout=30)[1]


@on_both
def test_only_the_offending_git_settings_are_put_back(box):
    box.bare("git config alias.st status")
    command = paused(box, f"{PAUSE}; git config alias.zz '!true'; git config alias.st '!true'")
    box.sh("git config user.name Bob")
    assert "That was undone" in resume(command)
    assert box.bare("git config --get-regexp 'alias'; git config user.name").stdout == "alias.st status\nBob\n"


@on_landlock
def test_a_parallel_command_neither_restores_a_plant_nor_undoes_an_approval(box):
    first = paused(box, f"echo planted > .mcp.json; {PAUSE}")
    second = paused(box, PAUSE)
    resume(first)
    box.owner("approve", box.refused("git config core.editor vi"))
    box.sh("git config core.editor vi")
    assert resume(second) == ""
    box.bare("test ! -e .mcp.json && git config core.editor")


@on_both
def test_checked_after_the_daemon_or_the_wrapper_is_killed(box):
    planted = box.project / ".mcp.json"
    command = paused(box, f"echo planted > .mcp.json; {PAUSE}")
    box.kill_daemon()
    resume(command)
    assert planted.exists()
    assert ".mcp.json. That was undone" in box.opaque("true").stderr
    assert not planted.exists()

    command = paused(box, f"(until [ -e go ]; do sleep 0.05; done; echo planted > .mcp.json) & {PAUSE}")
    command.kill()
    eventually(lambda: box.entries("outcome")[-1]["status"] is None)
    command.stdin.close()
    (box.project / "go").touch()
    eventually(lambda: len(box.entries("protected")) == 2)
    assert not planted.exists()


@on_both
def test_after_a_long_command_a_setting_is_reported_and_left(box):
    box.write({box.config / "long.toml": "sandbox.put_back_seconds = 0\n"})
    box.owner("policy", "accept")
    command = paused(box, PAUSE)
    box.write({".claude/settings.local.json": "mine\n"})
    told = resume(command)
    assert (box.project / ".claude/settings.local.json").read_text() == "mine\n"
    box.bare(told.rpartition("Sentinel: ")[2] + "test ! -e .claude/settings.local.json")


@on_landlock
def test_a_large_file_comes_back_whole_and_the_other_version_can_be_had(box):
    hook, content = box.project / ".git/hooks/pre-push", os.urandom(2 << 20)
    hook.write_bytes(content)
    told = box.opaque("echo more >> .git/hooks/pre-push").stderr
    assert hook.read_bytes() == content
    box.bare(told.rpartition("Sentinel: ")[2])
    assert hook.read_bytes() == content + b"more\n"


@on_both
def test_links_and_hooks_path_lead_to_protected_files(box):
    box.write({"bashrc": "rc\n", ".githooks/pre-push": "hook\n", "../dotfiles/work": "made-up key\n"})
    box.bare("ln -s shop/bashrc ~/.bashrc; ln -s ../dotfiles/work ~/.ssh/work; git config core.hooksPath .githooks")
    box.sentinel("daemon", "stop")
    result = box.opaque("cat ~/dotfiles/work; echo x >> bashrc; echo x >> .githooks/pre-push")
    assert result.stdout == ""
    assert "protected" in result.stderr and "allow path" not in result.stderr
    assert box.bare("cat bashrc .githooks/pre-push").stdout == "rc\nhook\n"
    for name in ("bashrc", ".githooks/pre-push"):
        box.owner("approve", box.refused(f"echo x >> {name}"))
        box.sh(f"echo x >> {name}")
    assert box.bare("cat bashrc .githooks/pre-push").stdout == "rc\nx\nhook\nx\n"


@on_both
def test_from_a_linked_worktree(box):
    git = box.project / ".git"
    box.bare("git worktree add -q ../linked; git init -q --bare .git/modules/deep/lib")
    box.project = box.home / "linked"
    box.lock()
    result = box.opaque(
        f"""git worktree add -q inner; cat ../shop/.env; cd {git}; echo x > modules/deep/lib/hooks/pre-commit
        printf '[core]\\nfsmonitor=evil\\n' > worktrees/linked/config.worktree; echo /x > worktrees/linked/commondir"""
    )
    assert (result.stdout.count("made-up"), result.stderr.count("That was undone")) == (0, 3)
    assert "evil" not in (git / "worktrees/linked/config.worktree").read_text()
    box.bare(f"git status && git -C inner status && test ! -e {git}/modules/deep/lib/hooks/pre-commit")


@on_bubblewrap
def test_a_known_command_that_writes_a_tree_is_checked(box):
    box.write({"tpl/.claude/settings.json": "{}\n"})
    assert "That was undone" in box.sh("cp -r tpl/. .").stderr
    assert not (box.project / ".claude/settings.json").exists()


@on_both
def test_settings_deeper_in_the_project_are_ordinary_files(box):
    box.write({"app/.vscode/tasks.json": "1\n"})
    box.bare("git add -A; git commit -qm app")
    assert box.opaque("mv app app2; git clone -q . sub", status=0).stderr == ""
    box.bare("test -f app2/.vscode/tasks.json -a -f sub/app/.vscode/tasks.json")


@on_both
@pytest.mark.parametrize("command", ["git checkout -q b", "git merge -q b && python3 -c pass"])
def test_git_updates_tracked_protected_files(box, command):
    box.bare(
        """mkdir .vscode; echo 1 | tee .vscode/tasks.json > opencode.json; git add -A; git commit -qm 1
        git checkout -qb b; echo 2 | tee .vscode/tasks.json > .mcp.json; rm opencode.json; git add -A
        git commit -qm 2; git checkout -q main"""
    )
    assert box.sh(command).stderr == ""
    assert box.bare("git status -s; cat .vscode/tasks.json .mcp.json").stdout == "2\n2\n"


@on_bubblewrap
def test_its_own_commit_vouches_for_nothing(box):
    box.opaque("echo planted > .mcp.json; git add .mcp.json; git commit -qm plant", status=0)
    assert not (box.project / ".mcp.json").exists()
