"""OpenCode, through a plugin (opencode.js) that talks to the daemon's socket and makes sentinel-sh the shell."""

import json
import os
from importlib import resources
from pathlib import Path

from sentineld import paths
from sentineld.hooks import adapter as a
from sentineld.hooks.adapter import Adapter, Event, Json


def _read(payload: Json) -> Event:
    call, output = payload["input"], payload["output"]
    is_after = "args" not in output
    arguments = a.arguments_of(call.get("args", {}) if is_after else output["args"])
    return Event(
        "after" if is_after else "before",
        str(call.get("sessionID", "")),
        str(call.get("callID", "")),
        os.path.join(payload.get("cwd", ""), arguments.get("workdir") or ""),
        a.text(call, "tool"),
        arguments,
        output if is_after else None,
    )


def plugin(programs: Path) -> str:
    source = resources.files(__package__).joinpath("opencode.js").read_text()
    return source.replace("__PROGRAMS__", json.dumps(str(programs)))


ADAPTER = Adapter(
    "opencode",
    _read,
    {
        "bash": a.shell("command"),
        "read": a.file("read", "filePath"),
        "grep": a.search("path", only="include"),
        "write": a.file("write", "filePath", content="content"),
        "edit": a.file("edit", "filePath", content="newString"),
        "apply_patch": a.patch("patchText"),
        "webfetch": a.fetch("url"),
    },
    lambda reason, ask: {"deny": reason},
    lambda payload, warning: {"warn": warning},
    lambda command, cwd: {"cwd": cwd, "input": {"tool": "bash"}, "output": {"args": {"command": command}}},
    lambda project: (project / ".opencode" if project else paths.config_home() / "opencode") / "plugins/sentinel.js",
    lambda programs: {},
    shell=lambda event, env: os.path.basename(env.get("SHELL", "")) == "sentinel-sh",
    covers={
        "judged": "commands, file reads, searches, writes, edits, patches and web fetches",
        "confined": "commands, in Sentinel's sandbox",
        "undoable": "what those change in the project",
        "not covered": "MCP tools, --pure, which skips plugins, and a later plugin that alters a call",
    },
)
