"""Chooses the back end, and takes a command into the sandbox and out again."""

import contextlib
import os
import shlex
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cord.action import Confinement
from cord.effects import Kind
from cord.policy import Policy
from cord.secrets import SecretValues
from sentineld import callers, protocol
from sentineld.network import git_http
from sentineld.network.listeners import Sockets
from sentineld.runs import Run
from sentineld.sandbox import bubblewrap, environment, explain, landlock, protected, seccomp
from sentineld.sandbox.backend import Backend, Entry, Services
from sentineld.sandbox.monitor import Monitor, holder_of
from sentineld.sandbox.plan import Plan, is_writable, make_plan

_BACKENDS: dict[str, tuple[Callable[[], str], Callable[[Services], Backend]]] = {
    "bubblewrap": (bubblewrap.problem, bubblewrap.Bubblewrap),
    "landlock": (landlock.problem, landlock.Landlock),
}
_MOST_HINTS = 6


@dataclass
class Stay:
    """One command's time in the sandbox."""

    backend: Backend
    plan: Plan
    entry: Entry
    env: dict[str, str]
    withheld: list[str]
    before: protected.Snapshot | None


class Sandbox:
    def __init__(self, folder: Path, policy: Callable[[], Policy], secret_values: SecretValues) -> None:
        self.folder, self._policy, self._secret_values = folder, policy, secret_values
        self._turn = threading.Lock()
        self._chosen: dict[str, Backend | None] = {}
        self.problems: dict[str, str] = {}
        """Why each back end that was tried cannot work."""
        self.monitor = Monitor(lambda: int(policy().sandbox["most_processes"]), self._tick)

    @property
    def backend(self) -> Backend | None:
        wanted = self._policy().sandbox["backend"]
        with self._turn:
            if wanted not in self._chosen:
                self._chosen[wanted] = self._choose(wanted)
            return self._chosen[wanted]

    def _choose(self, wanted: str) -> Backend | None:
        for name, (problem, make) in _BACKENDS.items():
            if wanted not in ("auto", name):
                self.problems[name] = f'your policy sets backend = "{wanted}"'
            elif found := problem() if seccomp.IS_SUPPORTED else "this processor is not x86-64 or AArch64":
                self.problems[name] = found
            else:
                self.problems.pop(name, None)
                return make(Services(self.folder, self.find_run))
        return None

    @property
    def confinement(self) -> Confinement:
        return backend.confinement if (backend := self.backend) else Confinement()

    def _tick(self) -> None:
        for backend in filter(None, list(self._chosen.values())):
            backend.tick(list(self.monitor.runs.values()))

    def find_run(self, token: str, project: str = "", inode: Callable[[], int | None] = int) -> Run | None:
        runs = list(self.monitor.runs.values())
        if found := next((run for run in runs if run.token == token), None):
            return found
        runs = [run for run in runs if run.project == project]
        if len(runs) > 1 and (socket := inode()):
            mark = holder_of(socket, lambda mark: callers.same_project(mark, runs[0].mark))
            return next((run for run in runs if run.mark == mark), None)
        return runs[0] if len(runs) == 1 else None

    def enter(self, run: Run, policy: Policy, sensitive: list[str], terminal: str) -> Stay:
        backend = self.backend
        assert backend  # the verdict counted on it
        cache = environment.cache_folder(run.project if run.lock() else "/no-lock", policy)
        plan = make_plan(run, run.lock(), policy, sensitive, cache)
        run.sockets = tuple(plan.sockets)
        entry = backend.enter(run, plan, policy, terminal)
        secret = environment.secret_variables(dict(run.action.env or {}), policy, self._secret_values)
        withheld = [name for name in secret if name not in plan.variables]
        env = environment.confined(run, withheld, policy, cache, entry.proxy_port)
        env |= self._doors(run) | ({"TMPDIR": f"{cache}/tmp"} if _lacks_temp(env, plan, entry) else {})
        before = protected.snapshot(run.project, sensitive, policy) if run.is_opaque else None
        return Stay(backend, plan, entry, env, withheld, before)

    def _doors(self, run: Run) -> dict[str, str]:
        """How a command reaches the daemon, and how git reaches its remotes."""
        public = self.folder / "public"
        ssh = shlex.join([sys.executable, "-E", "-P", "-m", "sentinel_cli.thin.ssh"])
        doors = {protocol.INSIDE: str(public), "GIT_SSH_COMMAND": ssh, "GIT_SSH_VARIANT": "ssh"}
        if any(effect.kind is Kind.NETWORK and effect.by.startswith("git ") for effect in run.verdict.effects):
            with self._turn:
                doors["GIT_EXEC_PATH"] = git_http.exec_path(public / "git")
        return doors

    def leave(self, run: Run, stay: Stay, policy: Policy, sensitive: Callable[[], list[str]]) -> list[str]:
        """Tidy up, and return what the command did to protected files."""
        plan = stay.plan
        for path in plan.placeholders:
            with contextlib.suppress(OSError):
                if not os.stat(path).st_mtime:
                    os.unlink(path)
        if stay.before is None:
            return []
        # What the kernel held can only have been changed from outside.
        exempt = [] if stay.entry.unheld else [path for path in plan.read_only if path != policy.home]
        if run.verdict.approval:
            exempt += [effect.target for effect in run.verdict.effects if effect.changes_files and effect.how != "tree"]
            exempt += [f"{run.project}/.git/config"] * any(e.by == "git config" for e in run.verdict.effects)
        after = protected.snapshot(run.project, sensitive(), policy)
        return protected.put_back(run.verdict.id, stay.before, after, exempt, policy)

    def hints(self, run: Run, stay: Stay, policy: Policy, stderr: str) -> list[str]:
        """For a command that failed."""
        ports = {tcp.port for tcp in Sockets().tcp()} if "onnect" in stderr or "ECONN" in stderr else set()
        hints = [*explain.explain(run, stay.plan, policy, stderr, stay.withheld, ports)]
        hints += map(explain.about_secret, stay.backend.secrets_tried(run) if run.is_opaque else ())
        return list(dict.fromkeys(hints))[:_MOST_HINTS]


def _lacks_temp(env: dict[str, str], plan: Plan, entry: Entry) -> bool:
    return entry.lacks_temp or not is_writable(plan, os.path.realpath(env.get("TMPDIR") or "/tmp"))
