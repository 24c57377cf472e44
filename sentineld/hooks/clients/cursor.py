"""Cursor, from its documentation: it has not been run."""

from pathlib import Path

from sentineld.hooks import adapter as a
from sentineld.hooks.adapter import Adapter, Event, Json


def _read(payload: Json) -> Event:
    arguments = a.arguments_of(payload.get("tool_input"))
    places = [arguments.get("working_directory"), arguments.get("cwd"), payload.get("cwd")]
    return Event(
        "after" if "tool_output" in payload else "before",
        str(payload.get("conversation_id", "")),
        str(payload.get("tool_use_id", "")),
        next(filter(None, [*places, *payload.get("workspace_roots", ())]), ""),
        a.text(payload, "tool_name"),
        arguments,
        payload.get("tool_output"),
    )


def _entries(programs: Path) -> Json:
    hook = {"command": a.hook_command(programs, "cursor"), "timeout": a.TIMEOUT_SECONDS, "failClosed": True}
    return {"version": 1, "hooks": {"preToolUse": [hook], "postToolUse": [hook]}}


ADAPTER = Adapter(
    "cursor",
    _read,
    {
        "Shell": a.shell("command"),
        "Read": a.file("read", "file_path", "path"),
        "Grep": a.search("file_path", "path"),
        "Write": a.file("write", "file_path", "path", content="content"),
        "Delete": a.file("delete", "file_path", "path"),
        "WebFetch": a.fetch("url"),
    },
    lambda reason, ask: {"permission": "deny", "user_message": reason, "agent_message": reason},
    lambda payload, warning: {"additional_context": warning},
    lambda command, cwd: {"workspace_roots": [cwd], "tool_name": "Shell", "tool_input": {"command": command}},
    lambda project: (project or Path.home()) / ".cursor/hooks.json",
    _entries,
    permit={"permission": "allow"},  # with failClosed, silence is a refusal
    covers={
        "judged": "commands, file reads, searches, writes, deletions and web fetches",
        "confined": "nothing",
        "undoable": "what those change in the project",
        "not covered": "MCP tools; and this adapter has never been run against Cursor",
    },
)
