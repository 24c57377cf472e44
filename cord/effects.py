"""What an action would do. Policy sees effects, never spelling."""

from enum import StrEnum
from typing import NamedTuple

from cord.paths import within


class Kind(StrEnum):
    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    EXECUTE = "execute"
    NETWORK = "network"
    SECRET = "secret"
    PRIVILEGE = "privilege"
    REMOTE = "remote"
    RISK = "risk"


# For each kind, the ways it can happen and how to say each.
WAYS: dict[Kind, dict[str, str]] = {
    Kind.READ: {"": "reads {}"},
    Kind.WRITE: {
        "edit": "writes {}",
        "replace": "overwrites {}",
        "mode": "touches {}",
        "tree": "changes files throughout {}",
    },
    Kind.DELETE: {
        "file": "deletes {}",
        "sweep": "deletes everything in {}",
        "match": "deletes {}",
        "move": "moves away {}",
        "changes": "discards the uncommitted changes in {}",
        "untracked": "deletes the untracked files in {}",
        "ignored": "deletes the ignored files in {}",
    },
    Kind.EXECUTE: {
        "known": "runs {}",
        "opaque": "runs {}, which Sentinel cannot see into",
        "fetched": "runs downloaded code with {}",
    },
    Kind.NETWORK: {
        "fetch": "connects to {}",
        "send": "sends data to {}",
        "leak": "sends a secret to {}",
        "uses": "may connect to {}",
        "tried": "tried to connect to {}",
    },
    Kind.SECRET: {"read": "reads the secret {}", "uses": "may use the secret {}"},
    Kind.PRIVILEGE: {"": "gains privileges with {}"},
    Kind.REMOTE: {"change": "changes remote state with {}", "destroy": "destroys remote data with {}"},
}


class Effect(NamedTuple):
    kind: Kind
    target: str
    """A resolved path, a host, a program or a description. An empty path or host is unknown."""
    how: str = ""
    """One of WAYS, or for RISK a rule of the constitution."""
    pattern: str = ""
    """Stands for the paths beneath `target` that match it. Here `*` also matches slashes."""
    by: str = ""
    activity: str = ""
    """What the intent must cover, where the kind alone does not say."""

    @property
    def changes_files(self) -> bool:
        return self.kind is Kind.WRITE or self.kind is Kind.DELETE

    def reaches_beyond(self, project: str) -> bool:
        """Whether it changes something that no checkpoint of the project holds."""
        return self.kind in (Kind.REMOTE, Kind.PRIVILEGE) or (self.changes_files and not within(self.target, project))

    def __str__(self) -> str:
        if self.kind is Kind.RISK:
            return f"runs {self.target}"
        if not self.target:
            what = "a host" if self.kind is Kind.NETWORK else f"a path ({self.pattern})"
            return WAYS[self.kind][self.how].format(f"{what} that is known only at run time")
        path = f"{self.target.rstrip('/')}/{self.pattern}" if self.pattern else self.target
        return WAYS[self.kind][self.how].format(path)
