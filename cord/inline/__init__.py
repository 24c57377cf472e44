"""Reads inline Python and JavaScript for plain effects."""

from collections.abc import Callable

from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {}
