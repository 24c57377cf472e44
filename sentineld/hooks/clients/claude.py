"""Claude Code. The hook judges and the shell prefix confines: rewriting a command would disarm deny rules."""

import os
from collections.abc import Mapping
from pathlib import Path

from sentineld.hooks import adapter as a
from sentineld.hooks.adapter import Adapter, Event, Json

PREFIX_VARIABLE, PREFIX_PROGRAM = "CLAUDE_CODE_SHELL_PREFIX", "sentinel-claude-shell"
EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_PHASES: dict[str, a.Phase] = {EVENTS[0]: "before", EVENTS[1]: "after", EVENTS[2]: "after"}
_MODES_THAT_ASK = ("default", "acceptEdits", "plan")


def read(payload: Json) -> Event:
    phase = _PHASES.get(a.text(payload, "hook_event_name"), "other")
    if phase == "other":
        return Event(phase, "", "", "", "", {})
    return Event(
        phase,
        str(payload.get("session_id", "")),
        str(payload.get("tool_use_id", "")),
        a.text(payload, "cwd"),
        a.text(payload, "tool_name"),
        a.arguments_of(payload.get("tool_input")),
        payload.get("tool_response", payload.get("error")),
        payload.get("permission_mode") in _MODES_THAT_ASK,
    )


def refuse(reason: str, ask: bool) -> Json:
    decision = {"permissionDecision": "ask" if ask else "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def warn(payload: Json, warning: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], "additionalContext": warning}}


def probe(command: str, cwd: str) -> Json:
    return {"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": "Bash", "tool_input": {"command": command}}


def _has_prefix(event: Event, env: Mapping[str, str]) -> bool:
    return os.path.basename(env.get(PREFIX_VARIABLE, "")) == PREFIX_PROGRAM


def _settings(project: Path | None) -> Path:
    # A project's shared settings.json is no place for a path of this machine.
    return (
        project / ".claude/settings.local.json"
        if project
        else a.home_of("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    )


def entries(programs: Path, hook: Json | None = None) -> Json:
    hook = hook or {"type": "command", "command": a.hook_command(programs, "claude")}
    group = {"matcher": "*", "hooks": [hook | {"timeout": a.TIMEOUT_SECONDS, "onFailure": "block"}]}
    return {"env": {PREFIX_VARIABLE: str(programs / PREFIX_PROGRAM)}, "hooks": {event: [group] for event in EVENTS}}


def http_entries(programs: Path, port: int, token: str) -> Json:
    headers = {"Authorization": f"Bearer {token}", "X-Shell-Prefix": f"${PREFIX_VARIABLE}"}
    url = f"http://127.0.0.1:{port}/sentinel-hook/claude"
    merged = entries(programs, {"type": "http", "url": url, "headers": headers, "allowedEnvVars": [PREFIX_VARIABLE]})
    # A request cannot start the daemon, so the session's start does.
    merged["hooks"]["SessionStart"] = [{"hooks": [{"type": "command", "command": a.hook_command(programs, "claude")}]}]
    return merged


ADAPTER = Adapter(
    "claude",
    read,
    {
        "Bash": a.shell("command"),
        "Monitor": lambda arguments: a.shell("command")({"command": ":", **arguments}),
        "Read": a.file("read", "file_path"),
        "Grep": a.search("path", only="glob"),
        "Write": a.file("write", "file_path", content="content"),
        "Edit": a.file("edit", "file_path", content="new_string"),
        "MultiEdit": a.file("edit", "file_path", content="edits"),
        "NotebookEdit": a.file("edit", "notebook_path"),
        "WebFetch": a.fetch("url"),
    },
    refuse,
    warn,
    probe,
    _settings,
    entries,
    shell=_has_prefix,
    covers={
        "judged": "Bash, Monitor, Read, Grep, Write, Edit, NotebookEdit and WebFetch",
        "confined": "commands, in Sentinel's sandbox",
        "undoable": "what those change in the project",
        "not covered": "MCP tools, web search, and --bare, --safe-mode or disableAllHooks, which drop hooks",
    },
)
