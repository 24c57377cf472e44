"""What every analysis starts from: its subject, the gate, and a place for its records."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sentineld.callers import Peer
from sentineld.errors import SentinelError
from sentineld.guard import Guard
from sentineld.machine import LocalMachine
from sentineld.owner import describe_challenge

if TYPE_CHECKING:
    from sentineld.gate.gate import Gate

_MOST_FILES, _LONGEST_QUESTION = 50, 20_000


class Subject(NamedTuple):
    question: str
    documents: dict[str, str]
    """By file name, and for a challenge its action, effects and intent."""


class Desk:
    """The base of an analysis's operations. `_progress` raises once the caller has gone, which ends the run."""

    def __init__(self, guard: Guard, peer: Peer, progress: Callable[[str], None]) -> None:
        self._guard, self._peer, self._progress = guard, peer, progress

    def _gate(self, cwd: str) -> "Gate":
        from sentineld.gate.gate import Gate

        return Gate(self._guard, cwd, self._peer.caller)

    def _subject(self, cwd: str, question: str, files: list[str], challenge: str | None) -> Subject:
        guard = self._guard
        if len(files) > _MOST_FILES or len(question) > _LONGEST_QUESTION:
            raise SentinelError(
                f"Give at most {_MOST_FILES} files, and a question of {_LONGEST_QUESTION:,} characters."
            )
        documents = {name: self._document(cwd, name) for name in files}
        if challenge:
            waiting = describe_challenge(guard.challenges.get(challenge))
            lock = guard.find(waiting["cwd"]).lock
            lines = [f"Action: {waiting['command']}", f"Intent: {lock.intent.text if lock else 'none'}"]
            documents[f"challenge {waiting['id']}"] = "\n".join([*lines, *waiting["effects"][:40], *waiting["reasons"]])
            question = question.strip() or f"Should this action be approved? {waiting['command'][:500]}"
        if not (question.strip() or documents):
            raise SentinelError("Give a question, a --file or a --challenge.")
        return Subject(question.strip(), documents)

    def _document(self, cwd: str, name: str) -> str:
        policy = self._guard.policies.for_project(self._guard.find(cwd).project)
        path = os.path.realpath(given := os.path.join(cwd, name))
        if policy.is_secret(path) or policy.is_secret(given):
            raise SentinelError(f"{name} is a secret, and does not go to a model.")
        if (content := LocalMachine(policy, cwd).text(path)) is None:
            raise SentinelError(f"{name} must be a UTF-8 text file that is not empty, of at most 256 kB.")
        return content.encode(errors="replace").decode().removeprefix("\ufeff").replace("\r\n", "\n")

    def _new_folder(self, wanted: Path) -> Path:
        """`wanted`, or the first of wanted-2, wanted-3 and so on that is free."""
        for number in range(1, 10_000):
            folder = wanted.with_name(wanted.name + f"-{number}" * (number > 1))
            try:
                _make_folders(folder.parent)
                folder.mkdir()
            except FileExistsError:
                continue
            return folder
        raise SentinelError(f"There are too many folders named after {wanted}.")

    def _write(self, path: Path, content: str) -> Path:
        """An audited record that overwrites nothing. Code chooses `path`, from a resolved folder, and never a model."""
        data = content.encode(errors="replace")
        _make_folders(path.parent)
        for number in range(1, 10_000):
            free = path.with_stem(path.stem + f"-{number}" * (number > 1))
            try:
                with open(free, "xb") as file:
                    file.write(data)
            except FileExistsError:
                continue
            self._guard.record("record", self._peer.caller, path=str(free), sha256=hashlib.sha256(data).hexdigest())
            return free
        raise SentinelError(f"There are too many files named after {path}.")


def _make_folders(folder: Path) -> None:
    # A gated command could have left a symlink there, to have the daemon write outside the project.
    if folder.resolve() != folder:
        raise SentinelError(f"{folder} leads through a symlink, so no record is written there.")
    folder.mkdir(parents=True, exist_ok=True)
