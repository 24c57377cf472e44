"""Proves an installed hook, by calling it as the client would."""

import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

from sentineld.errors import SentinelError
from sentineld.hooks import codex_trust, install
from sentineld.hooks.adapter import Adapter, hook_command
from sentineld.hooks.clients import claude, codex, opencode
from sentineld.hooks.door import PROBE

# A project's settings may be anyone's and the probe runs unconfined, so it runs only what install would write.
_NOT_OURS = "it was edited, or belongs to another installation of Sentinel"
_RUN_PLUGIN = """
const plugin = await import("data:text/javascript," + encodeURIComponent(process.argv[1]))
const { cwd, input, output } = JSON.parse(process.argv[2])
const hooks = await plugin.Sentinel({ directory: cwd })
await hooks["tool.execute.before"](input, output).catch((e) => console.log(e.message))
"""


def problems(adapter: Adapter, file: Path, cwd: str, programs: Path) -> list[str]:
    payload = json.dumps(adapter.probe(f"true # {PROBE}", cwd))
    try:
        answer = _call(adapter, file, payload, programs)
    except (OSError, subprocess.SubprocessError, SentinelError) as error:
        answer = str(error)
    again = f"Run: sentinel hook install {adapter.name}"
    found = [] if f"ALLOW ({PROBE})" in answer else [f"the hook did not answer ({answer.strip()[:200]}). {again}"]
    if adapter is claude.ADAPTER and not found:
        prefix = install.installed_env(file).get(claude.PREFIX_VARIABLE, "")
        if os.path.basename(prefix) != claude.PREFIX_PROGRAM or not os.access(prefix, os.X_OK):
            found.append(f"commands are not confined, because {claude.PREFIX_VARIABLE} is not Sentinel's. {again}")
        if json.loads(file.read_text("utf-8-sig")).get("disableAllHooks"):
            found.append("disableAllHooks is set.")
    if adapter is codex.ADAPTER and not found and (problem := codex_trust.problem(file)):
        found.append(problem)
    return found


def _call(adapter: Adapter, file: Path, payload: str, programs: Path) -> str:
    if adapter is opencode.ADAPTER:
        if file.read_text() != opencode.plugin(programs):
            return _NOT_OURS
        node = shutil.which("node")
        by_node = [str(node), "--input-type=module", "-e", _RUN_PLUGIN, file.read_text(), payload]
        command = by_node if node else [str(programs / "sentinel-hook"), "opencode"]
    else:
        hook = (install.installed_hooks(file) or [{"command": "echo there is no hook"}])[0]
        if hook.get("url", "").startswith("http://127.0.0.1:"):
            request = urllib.request.Request(hook["url"], payload.encode(), hook["headers"])
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as answer:
                return str(answer.read().decode())
        if (given := hook.get("command", hook.get("bash"))) != hook_command(programs, adapter.name):
            return _NOT_OURS
        command = ["sh", "-c", given]
    done = subprocess.run(command, input=payload, capture_output=True, text=True, timeout=30)
    return done.stdout + done.stderr
