"""Developer tools, archives and network clients."""

from collections.abc import Callable

from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {}
