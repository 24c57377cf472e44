"""Databases, containers, clouds and forges."""

from collections.abc import Callable

from cord.programs.call import Call

READERS: dict[str, Callable[[Call], None]] = {}
