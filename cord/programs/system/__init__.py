"""The machine itself, and programs that policy does not know."""

from collections.abc import Callable

from cord.programs.call import Call
from cord.programs.system import foreign, machine, messages, unknown

READERS: dict[str, Callable[[Call], None]] = {
    "allocate": machine.allocate,
    "applescript": foreign.applescript,
    "attack": machine.attack,
    "firewalld": machine.firewalld,
    "fuser": machine.fuser,
    "mail": messages.mail,
    "prompt": messages.prompt,
    "scan": machine.scan,
    "unknown": unknown.unknown,
    "windows delete": foreign.windows_delete,
    "windows shell": foreign.windows_shell,
}
