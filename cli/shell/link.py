"""The conversation with the daemon (sentineld/shell/). It can always be given up, and is taken up again."""

import os
import socket
import time
from collections.abc import Mapping
from typing import Any

from sentineld import client
from sentineld.errors import SentinelError

from ..thin import wire
from ..thin.launch import Launch
from .terminal import Terminal

_PATIENCE = 2


class _Connection(socket.socket):
    """Ctrl-C gives up only on a daemon that is slow, since hanging up ends the shell's run and its jobs' hosts."""

    terminal: Terminal
    deadline: float

    def recvmsg(self, *arguments: Any) -> Any:
        if not self.terminal.wait(self.fileno(), _PATIENCE):
            self.terminal.say("sentinel: waiting for the daemon. Ctrl-C gives up.")
            if not self.terminal.wait(self.fileno(), self.deadline - time.monotonic(), until_ctrl_c=True):
                raise wire.Failure("The daemon does not answer.")
        return super().recvmsg(*arguments)


class Link:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._connection: _Connection | None = None

    @property
    def is_up(self) -> bool:
        """A daemon that has not been asked anything speaks only by going away."""
        if self._connection and self._terminal.wait(self._connection.fileno(), 0):
            self.close()
        return self._connection is not None

    def connect(self) -> None:
        self._connection = _Connection(fileno=(client.connect() or client.start()).detach())
        self._connection.terminal = self._terminal
        self._connection.settimeout(_PATIENCE)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def ask(self, *fields: str, seconds: float = 3600) -> list[str]:
        return [os.fsdecode(field) for field in self._ask(fields, seconds, [])]

    def ask_to_start(self, cwd: str, *fields: str) -> Launch:
        descriptors: list[int] = []
        return Launch(self._ask(fields, 3600, descriptors)[1:], descriptors, os.fsencode(cwd), b"")

    def _ask(self, fields: tuple[str, ...], seconds: float, descriptors: list[int]) -> list[bytes]:
        if not self._connection:
            raise SentinelError("The daemon went away.")
        self._connection.deadline = time.monotonic() + seconds
        try:
            return wire.ask(self._connection, [os.fsencode(field) for field in fields], descriptors)
        except wire.Failure as error:
            self.close()
            raise SentinelError(str(error)) from None


def packed(env: Mapping[str, str]) -> str:
    return "\0".join(map("=".join, env.items()))
