"""`sentinel policy`."""

import difflib
import os
from pathlib import Path

import click

from sentineld import paths
from sentineld.client import Client
from sentineld.errors import SentinelError

from . import common


@click.group()
def policy() -> None:
    """Check and accept your own policy."""


@policy.command()
def check() -> None:
    """Check your policy and this project's, and run every rule's examples."""
    from cord.programs.catalog import Program
    from cord.validate import check_program
    from sentineld.machine import repository_root
    from sentineld.policy import files

    tables = files.built_in()
    for name, table in tables["programs"].items():
        check_program(Program(name, table), tables)
    texts = files.read_folder(paths.config())
    for name, text in texts.items():
        tables = files.merged(tables, files.checked(name, text, tables))
    project = Path(repository_root(common.cwd()) or common.cwd(), files.PROJECT_FILE)
    if os.path.lexists(project):
        files.checked(str(project), files.read(project), tables, restrictions_only=True)
    rules = [rule for program in tables["programs"].values() for rule in program.get("rule", ())]
    common.say(f"{len(rules)} rules for {len(tables['programs'])} programs pass their examples.")


@policy.command()
@common.stdin_option
def accept(from_stdin: bool) -> None:
    """Show what changed in your policy, and put it in force."""
    with Client() as daemon:
        state = daemon.call("policy")
        if state["problem"]:
            raise SentinelError(f"{state['problem']}. The last good policy stays in force.")
        for name in sorted({*state["accepted"], *state["texts"]}):
            before, after = (texts.get(name, "").split("\n") for texts in (state["accepted"], state["texts"]))
            for line in difflib.unified_diff(before, after, f"{name} (in force)", name, lineterm=""):
                common.say(line.expandtabs(), fg={"+": "green", "-": "red"}.get(line[0]))
        daemon.call("accept_policy", digest=state["digest"], passphrase=common.passphrase(from_stdin))
    common.say("Accepted.", fg="green")
