"""`sentinel-claude-shell SCRIPT`, Claude Code's shell prefix: the wrapper, told that the script is Claude Code's."""

from . import wrapper


def main(arguments: list[str]) -> None:
    wrapper.main(["-c", " ".join(arguments)], b"claude-shell")
