"""The machine itself, and programs that policy does not know."""

from collections.abc import Callable

from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {}
