"""What a back end must provide."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cord.action import Confinement
from cord.policy import Policy
from sentineld.runs import Run
from sentineld.sandbox.plan import Plan


@dataclass
class Entry:
    """How the client gets into the sandbox. cli/thin/launch.py follows it."""

    descriptors: list[tuple[str, int]]
    """Namespaces to join and Landlock rules to take on, in order. They are closed once sent."""
    proxy_port: int
    supervised: bool = False
    writable: list[str] = field(default_factory=list)
    unheld: bool = False
    """Whether the plan's read-only files are open to the command after all."""
    lacks_temp: bool = False
    """Whether /tmp holds something that must be kept closed, and so cannot take new files."""


@dataclass
class Services:
    folder: Path
    """The daemon's socket folder. Only its `public` sub-folder is seen from inside."""
    find_run: Callable[[str, str, Callable[[], int | None]], Run | None]
    """By token, or else within a project by the inode of a socket that it holds."""


class Backend(Protocol):
    confinement: Confinement
    holds: list[str]
    gaps: list[str]

    def enter(self, run: Run, plan: Plan, policy: Policy, terminal: str) -> Entry: ...

    def secrets_tried(self, run: Run) -> list[str]:
        """The hidden files that were opened since it started."""

    def tick(self, runs: list[Run]) -> None: ...
