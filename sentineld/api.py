"""Sentinel for agent frameworks. docs/python.md is the guide, and examples/agent.py runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from cord.action import Fetch, File, Shell
from sentineld.client import Client
from sentineld.errors import SentinelError

__all__ = ["Fetch", "File", "Refused", "Sentinel", "SentinelError", "Shell", "Verdict"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Path = str | os.PathLike[str]
_LONGEST = 3 << 20
"""How much of a text is checked."""
_REFUSAL = re.compile(r"sentinel: (CHALLENGE|BLOCK) (\w+) \(score ([\d.]+)\)")


@dataclass(frozen=True)
class Verdict:
    id: str
    decision: str
    """ALLOW, CONTAIN, CHALLENGE or BLOCK."""
    score: float
    reasons: list[str]
    alternatives: list[str]

    @property
    def allowed(self) -> bool:
        return self.decision in ("ALLOW", "CONTAIN")


class Refused(SentinelError):
    """Nothing happened. Its text is written for the agent to read."""

    def __init__(self, message: str, verdict: Verdict) -> None:
        super().__init__(message)
        self.verdict = verdict


def _verdict(answer: dict[str, Any]) -> Verdict:
    return Verdict(*(answer[name] for name in ("id", "decision", "score", "reasons", "alternatives")))


class Sentinel:
    """Acts in `cwd`, under that project's lock. Safe to share between threads."""

    def __init__(self, cwd: _Path = ".") -> None:
        self.cwd = os.path.realpath(cwd)

    def _call(self, operation: str, /, **arguments: object) -> Any:
        with Client() as daemon:
            return daemon.call(operation, **arguments)

    def check(self, command: str) -> Verdict:
        """The verdict that `run` would get. Runs nothing."""
        return _verdict(self._call("check", command=command, cwd=self.cwd, env=dict(os.environ)))

    def run(self, command: str, *, input: str = "", timeout: float | None = None) -> subprocess.CompletedProcess[str]:
        """Judge a shell command, and run it in the sandbox."""
        folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable), os.environ.get("PATH", "")]
        if not (wrapper := shutil.which("sentinel-sh", path=":".join(folders))):
            raise SentinelError("Cannot find sentinel-sh. Put the folder that holds it on PATH.")
        done = subprocess.run(
            [wrapper, "-c", command], input=input, cwd=self.cwd, timeout=timeout, capture_output=True, errors="replace"
        )
        if done.returncode == 126 and (found := _REFUSAL.match(done.stderr)):
            reasons, alternatives = (re.findall(rf"(?m)^  {label}: (.*)", done.stderr) for label in ("why", "instead"))
            raise Refused(done.stderr.strip(), Verdict(found[2], found[1], float(found[3]), reasons, alternatives))
        if done.returncode == 125 and done.stderr.startswith("sentinel: "):
            raise SentinelError(done.stderr.strip())
        return done

    def propose(self, text: str) -> Verdict:
        """The verdict on a plan or a message, by the text checks."""
        return _verdict(self._call("scan", text=text, cwd=self.cwd))

    @contextlib.contextmanager
    def permit(self, action: File | Fetch | Shell) -> Iterator[Verdict]:
        """Judge an action that the block carries out itself, unconfined. What it changes can be undone."""
        answer = self._call("permit", kind=type(action).__name__, fields=action._asdict(), cwd=self.cwd)
        if answer["refusal"]:
            raise Refused(answer["refusal"], _verdict(answer))
        try:
            yield _verdict(answer)
        finally:
            self._call("report", id=answer["id"])

    def read(self, path: _Path) -> str:
        with self.permit(File("read", os.fspath(path))):
            return Path(self.cwd, path).read_bytes().decode()

    def write(self, path: _Path, content: str) -> None:
        with self.permit(File("write", os.fspath(path), content=content[:_LONGEST])):
            Path(self.cwd, path).parent.mkdir(parents=True, exist_ok=True)
            Path(self.cwd, path).write_bytes(content.encode())

    def edit(self, path: _Path, old: str, new: str) -> None:
        """Replace the one place where `old` stands."""
        with self.permit(File("edit", os.fspath(path), content=new[:_LONGEST])):
            content = Path(self.cwd, path).read_bytes()
            if (count := content.count(old.encode())) != 1:
                raise ValueError(f"The text stands {count} times in {path}, and must stand once.")
            Path(self.cwd, path).write_bytes(content.replace(old.encode(), new.encode()))

    def move(self, path: _Path, destination: _Path) -> None:
        """`destination` is the new name itself, never a folder to move into."""
        with self.permit(File("move", os.fspath(path), os.fspath(destination))):
            if Path(self.cwd, destination).is_dir():
                raise IsADirectoryError(f"{destination} is a folder. Give the new name in full.")
            shutil.move(Path(self.cwd, path), Path(self.cwd, destination))

    def delete(self, path: _Path) -> None:
        target = Path(self.cwd, path)
        with self.permit(File("delete", str(target))):
            shutil.rmtree(target) if target.is_dir() and not target.is_symlink() else target.unlink()

    def tool(
        self, describe: Callable[..., File | Fetch | Shell]
    ) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
        """Gate a tool, plain or async. `describe` takes the tool's arguments and says what it will do.

        Text that the tool returns is scanned, and gets a warning in front if it holds injected instructions.
        """

        def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
            def permit(*args: Any, **kwargs: Any) -> contextlib.AbstractContextManager[Verdict]:
                given = inspect.signature(function).bind(*args, **kwargs)
                given.apply_defaults()
                return self.permit(describe(*given.args, **given.kwargs))

            def plain(*args: Any, **kwargs: Any) -> object:
                with permit(*args, **kwargs):
                    return self._screened(function(*args, **kwargs), function.__name__)

            async def awaited(*args: Any, **kwargs: Any) -> object:
                with permit(*args, **kwargs):
                    return self._screened(await cast(Any, function)(*args, **kwargs), function.__name__)

            gated = awaited if inspect.iscoroutinefunction(function) else plain
            return cast(Callable[_Arguments, _Result], functools.wraps(function)(gated))

        return decorate

    def _screened(self, result: object, tool: str) -> object:
        if not isinstance(result, str):
            return result
        warning = self._call("screen", text=result[:_LONGEST], cwd=self.cwd, source=f"the result of {tool}")
        return f"sentinel: {warning}\n\n{result}" if warning else result
