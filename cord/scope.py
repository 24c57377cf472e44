"""What the owner declared: the lock, and the scope inside it."""

from typing import NamedTuple

from cord import hosts
from cord.intent import Intent
from cord.paths import within, within_any


class Scope(NamedTuple):
    paths: tuple[str, ...] = ()
    """Resolved paths that may be written, besides the temp folders."""
    hosts: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """When empty, any program, except under a strict lock."""
    secrets: tuple[str, ...] = ()
    """Resolved paths, and variables as `$NAME`."""

    def covers_path(self, path: str) -> bool:
        return within_any(path, self.paths)

    def covers_host(self, address: str) -> bool:
        host, port = hosts.split(address)
        return bool(host) and any(hosts.grant_covers(grant, host, port) for grant in self.hosts)

    def covers_secret(self, secret: str) -> bool:
        return any(within(secret, grant) for grant in self.secrets)


class Lock(NamedTuple):
    id: str
    uid: int
    project: str
    intent: Intent
    scope: Scope
    expires: float | None
    strict: bool = False
    no_sandbox: bool = False
