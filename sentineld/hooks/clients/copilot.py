"""Copilot CLI."""

from pathlib import Path

from sentineld.hooks import adapter as a
from sentineld.hooks.adapter import Adapter, Event, Json


def _read(payload: Json) -> Event:
    return Event(
        "after" if "toolResult" in payload or "error" in payload else "before",
        str(payload.get("sessionId", "")),
        "",
        a.text(payload, "cwd"),
        a.text(payload, "toolName"),
        a.arguments_of(payload.get("toolArgs")),
        payload.get("toolResult", payload.get("error")),
    )


def _settings(project: Path | None) -> Path:
    return (project / ".github" if project else a.home_of("COPILOT_HOME", ".copilot")) / "hooks/sentinel.json"


def _entries(programs: Path) -> Json:
    hook = {"type": "command", "bash": a.hook_command(programs, "copilot"), "timeoutSec": a.TIMEOUT_SECONDS}
    return {"version": 1, "hooks": {"preToolUse": [hook], "postToolUse": [hook], "postToolUseFailure": [hook]}}


ADAPTER = Adapter(
    "copilot",
    _read,
    {
        "bash": a.shell("command"),
        "view": a.file("read", "path"),
        "grep": a.search("paths", "path", only="glob"),
        "rg": a.search("paths", "path", only="glob"),  # its name for GPT models
        "create": a.file("write", "path", content="file_text"),
        "edit": a.file("edit", "path", content="new_str"),
        "apply_patch": a.patch("input", "patch"),
        "web_fetch": a.fetch("url"),
    },
    lambda reason, ask: {"permissionDecision": "deny", "permissionDecisionReason": reason},
    lambda payload, warning: {"additionalContext": warning},
    lambda command, cwd: {"cwd": cwd, "toolName": "bash", "toolArgs": {"command": command}},
    _settings,
    _entries,
    covers={
        "judged": "commands, file reads, searches, writes, edits, patches and web fetches",
        "confined": "nothing, unless it runs in sentinel-sh itself, and is granted ~/.copilot, its key and its host",
        "undoable": "what those change in the project",
        "not covered": "MCP tools",
    },
)
