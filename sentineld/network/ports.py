"""Joins a project's private loopback to the host's.

Every server inside is published on the host's loopback. A server on the host, or a remote host granted with its
port, appears inside.
"""

import contextlib
import functools
import socket
import threading
from collections.abc import Callable

from sentineld.errors import SentinelError
from sentineld.network import relay
from sentineld.network.dial import Refused, dial
from sentineld.network.listeners import SOCK_DIAG, Sockets
from sentineld.runs import Run

MakeSocket = Callable[..., socket.socket]


class Ports:
    def __init__(self, make_inside: MakeSocket, host: Sockets, owner: Callable[[socket.socket], Run | None]) -> None:
        self._make_inside, self._host, self._owner = make_inside, host, owner
        self.inside = Sockets(make_inside(*SOCK_DIAG))
        self._turn = threading.Lock()
        self._published: dict[int, socket.socket] = {}
        self._imported: dict[tuple[str, int], socket.socket] = {}
        self._own_ports: set[int] = set()

    def listen_inside(self, address: str, port: int, handle: Callable[[socket.socket], None]) -> socket.socket:
        listener = _bound(self._make_inside, address, port)
        self._own_ports.add(port)
        relay.serve(listener, handle)
        return listener

    def close(self) -> None:
        with self._turn:
            for listener in (*self._published.values(), *self._imported.values()):
                relay.stop(listener)
            self.inside.close()

    def publish(self) -> None:
        with self._turn:
            servers = {tcp.port: tcp.loopback for tcp in self.inside.tcp() if tcp.loopback}
            for port in self._published.keys() - servers.keys():
                relay.stop(self._published.pop(port))
            for port in servers.keys() - self._published.keys() - self._own_ports:
                with contextlib.suppress(OSError):  # the host uses that port itself
                    self._published[port] = _bound(socket.socket, "127.0.0.1", port)
                    relay.serve(self._published[port], functools.partial(self._inward, servers[port], port))

    def bring_in(self, is_granted: Callable[[int], bool], remote: dict[str, tuple[str, int]]) -> None:
        """`remote` gives the host and port behind each stand-in `address:port`."""
        with self._turn:
            local = {tcp.port for tcp in self._host.tcp() if tcp.loopback} - self._published.keys()
            wanted = {(place.partition(":")[0], port): host for place, (host, port) in remote.items()}
            wanted |= {("127.0.0.1", port): "localhost" for port in local if is_granted(port)}
            for place in self._imported.keys() - wanted.keys():
                relay.stop(self._imported.pop(place))
                self._own_ports.discard(place[1])
            for place in wanted.keys() - self._imported.keys():
                with contextlib.suppress(OSError):  # a server inside has that port
                    handle = functools.partial(self._outward, wanted[place], place[1])
                    self._imported[place] = self.listen_inside(*place, handle)

    def _inward(self, address: str, port: int, client: socket.socket) -> None:
        with self._make_inside(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM, 0) as server:
            server.connect((address, port))
            relay.join(client, server)

    def _outward(self, host: str, port: int, client: socket.socket) -> None:
        if run := self._owner(client):
            with contextlib.suppress(Refused, SentinelError), dial(run, host, port) as server:
                relay.join(client, server)


def _bound(make: MakeSocket, address: str, port: int) -> socket.socket:
    listener = make(socket.AF_INET, socket.SOCK_STREAM, 0)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
    except OSError:
        listener.close()
        raise
    return listener
