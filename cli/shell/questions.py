"""What the person is shown and asked before anything runs outside the shell."""

import secrets

import click

from cord.display import shorten, visible

from .. import common
from .line import Line

_UNREMARKABLE = ("PWD", "OLDPWD")


class Questions:
    def __init__(self) -> None:
        self.seal = secrets.token_hex(2)
        """Shown only on the real terminal, so a program that imitates a question cannot know it."""

    def announce(self, text: str) -> None:
        click.secho(f"sentinel [{self.seal}]: {visible(text)}", bold=True)

    def describe(self, line: Line, changed: dict[str, str]) -> None:
        """All that a line takes along from the shell."""
        variables = [f"{name}={value}" for name, value in changed.items() if name not in _UNREMARKABLE]
        self.announce("this line would run apart from the shell" + ", with:" * bool(variables or line.prelude))
        common.show(common.rows("variables", [shorten(text, 400) for text in variables]))
        common.show(common.rows("definitions", [text for block in line.prelude for text in block.split("\n")]))

    def confirm(self, command: str, cwd: str, is_confirmed: bool) -> bool:
        self.announce(f"{command}  (in {cwd})")
        if is_confirmed or click.confirm("Run it outside the shell?"):
            return True
        common.say("Cancelled. Nothing was run.")
        return False
