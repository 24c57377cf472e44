"""Which sockets exist, asked of the kernel through sock_diag: /proc/net takes milliseconds to read."""

import os
import socket
import struct
import threading
from collections.abc import Iterator
from typing import NamedTuple

SOCK_DIAG = (socket.AF_NETLINK, socket.SOCK_RAW, 4)
_BY_FAMILY, _DUMP = 20, 0x301
_LISTEN, _CLOSED, _ESTABLISHED = 1 << 10, 1 << 7, 1 << 1
_SHOW_NAME_AND_FILE = 0x3


class Tcp(NamedTuple):
    address: str
    port: int
    inode: int

    @property
    def loopback(self) -> str:
        """The loopback address that reaches it, if one does."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1", "127.0.0.1": "127.0.0.1", "::1": "::1"}.get(
            self.address.removeprefix("::ffff:"), ""
        )


class Unix(NamedTuple):
    name: str
    """As it was bound: it may be relative, or abstract, or since removed."""
    inode: int
    file_inode: int


class Sockets:
    """The sockets of the network namespace in which `netlink` was made."""

    def __init__(self, netlink: socket.socket | None = None) -> None:
        self._netlink = netlink or socket.socket(*SOCK_DIAG)
        self._turn = threading.Lock()

    def close(self) -> None:
        with self._turn:
            self._netlink.close()

    def _dump(self, request: bytes) -> list[bytes]:
        with self._turn:
            self._netlink.send(struct.pack("IHHII", 16 + len(request), _BY_FAMILY, _DUMP, 0, 0) + request)
            messages: list[bytes] = []
            while True:
                data, at = self._netlink.recv(1 << 16), 0
                while at < len(data):
                    length, kind = struct.unpack_from("IH", data, at)
                    if kind != _BY_FAMILY:
                        return messages
                    messages.append(data[at + 16 : at + length])
                    at += (length + 3) & ~3

    def tcp(self, listening: bool = True) -> Iterator[Tcp]:
        for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
            request = struct.pack("BBxxI48x", family, socket.IPPROTO_TCP, _LISTEN if listening else _ESTABLISHED)
            for message in self._dump(request):
                address = socket.inet_ntop(family, message[8 : 8 + size])
                yield Tcp(address, int.from_bytes(message[4:6]), struct.unpack_from("I", message, 68)[0])

    def unix(self) -> Iterator[Unix]:
        for message in self._dump(struct.pack("BxxxIII8x", socket.AF_UNIX, _LISTEN | _CLOSED, 0, _SHOW_NAME_AND_FILE)):
            attributes, at = {}, 16
            while at < len(message):
                length, kind = struct.unpack_from("HH", message, at)
                attributes[kind] = message[at + 4 : at + length]
                at += (length + 3) & ~3
            if 0 in attributes:
                name = os.fsdecode(attributes[0].rstrip(b"\0"))
                file_inode = struct.unpack_from("I", attributes.get(1, bytes(4)))[0]
                yield Unix(name, struct.unpack_from("I", message, 4)[0], file_inode)
