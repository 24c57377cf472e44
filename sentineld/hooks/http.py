"""Claude Code's HTTP hook, which starts no process. TCP has no peer credentials, so it takes a token."""

import hmac
import itertools
import json
import os
import re
import secrets
import socket
from pathlib import Path

from cord.identity import Caller
from sentineld import paths, protocol, signed
from sentineld.callers import Peer
from sentineld.errors import SentinelError
from sentineld.hooks.clients import claude
from sentineld.hooks.door import Door
from sentineld.keys import SigningKey
from sentineld.network import relay

_LONGEST_HEAD = 64 * 1024
_PORTS = range(20_000, 30_000)  # below those that the kernel hands out, so that it stays free for the next daemon


def address_file() -> Path:
    return paths.state() / "hook-http.json"


class HttpHook:
    def __init__(self, door: Door, key: SigningKey) -> None:
        self._door = door
        file = address_file()
        try:
            stored = signed.load(file, key, "hook-http")
        except signed.Altered:
            stored = None
        self.port: int = stored["port"] if stored else secrets.choice(_PORTS)
        self.token: str = stored["token"] if stored else secrets.token_hex(24)
        try:
            relay.serve(socket.create_server(("127.0.0.1", self.port)), self._converse)
        except OSError as error:
            raise SentinelError(f"The HTTP hook cannot listen on port {self.port}: {error.strerror}.") from error
        if not stored:
            signed.save(file, key, "hook-http", {"port": self.port, "token": self.token})

    def _converse(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while stream.readline(_LONGEST_HEAD).startswith(b"POST "):
                lines = iter(lambda: stream.readline(_LONGEST_HEAD).decode("latin-1").strip(), "")
                fields = (line.partition(":") for line in itertools.islice(lines, 100))
                headers = {name.lower(): value.strip() for name, _, value in fields}
                length = headers.get("content-length", "")
                is_ours = hmac.compare_digest(
                    headers.get("authorization", "").encode(), f"Bearer {self.token}".encode()
                )
                if not is_ours or not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > protocol.LARGEST_FRAME:
                    return _send(connection, "400 Bad Request" if is_ours else "401 Unauthorized", {})
                _send(connection, "200 OK", self._answer(stream.read(int(length)), headers))
        return None

    def _answer(self, payload: bytes, headers: dict[str, str]) -> object:
        env = {claude.PREFIX_VARIABLE: headers.get("x-shell-prefix", "")}
        try:
            return (
                self._door.answer("claude", payload, env, Peer(Caller(os.getuid(), 0, ("claude",), False), None)) or {}
            )
        except Exception as error:  # anything but a 200 with a refusal would let an older client run the tool
            cause = error if isinstance(error, SentinelError) else f"Internal error ({type(error).__name__})."
            return claude.refuse(f"sentinel: {cause}", ask=False)


def _send(connection: socket.socket, status: str, answer: object) -> None:
    body = json.dumps(answer).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
