"""`sentinel completions`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("name", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completions(context: click.Context, name: str) -> None:
    """Print the completion script for a shell.

    \b
    bash  sentinel completions bash > ~/.local/share/bash-completion/completions/sentinel
    zsh   eval "$(sentinel completions zsh)"    in ~/.zshrc, after compinit
    fish  sentinel completions fish > ~/.config/fish/completions/sentinel.fish
    """
    script = get_completion_class(name)
    assert script
    click.echo(script(context.find_root().command, {}, "sentinel", "_SENTINEL_COMPLETE").source())
