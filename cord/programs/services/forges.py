"""gh and glab: raw API requests, and the text and files that they publish."""

import re

from cord.programs.call import Call
from cord.shell.text import SECRET, UNKNOWN

_ACTIVITY_BY_PATH = (
    (r"/merges?\b|mergePullRequest", "merge"),
    (r"/git/refs|/contents/", "push"),
    (r"/(pulls|merge_requests|issues|comments|reviews|notes)\b|Comment|Review|Issue|PullRequest", "collaborate"),
    (r"/releases\b", "release"),
    (r"/deployments\b", "deploy"),
)
_ACCESS = r"/(collaborators|keys|members|memberships|protection|rulesets|hooks|transfer)\b"


def forge(call: Call) -> None:
    options, (group, verb, *rest) = call.options, [*call.operands, "", ""]
    if group == "api":
        return _api(call, verb)
    if group in ("pr", "mr", "issue", "release") and verb in ("create", "edit", "update", "comment", "note", "review"):
        for text in options.values("-t", "-b", "--notes") + [call.read(path) for path in options.values("-F")]:
            call.says(text)
            _publish(call, text)
    if group in ("gist", "snippet") and verb in ("create", "new"):
        _publish(call, "".join(call.read(path) for path in rest if path) or call.stdin)
    elif group == "release" and verb in ("create", "upload"):
        _publish(call, "".join(call.read(path.partition("#")[0]) for path in rest[1:] if path))
    elif group == "repo" and verb == "clone" and rest[1]:
        call.write(rest[1], "tree")
    return None


def _publish(call: Call, content: str) -> None:
    if SECRET in content:
        call.connect("gitlab.com" if call.name == "glab" else "github.com", sends=content)


def _api(call: Call, path: str) -> None:
    options = call.options
    fields = options.values("--field", "-F") + [word for word in call.operands[2:] if "=" in word]
    files = [field.partition("=@")[2] for field in fields if "=@" in field] + options.values("--input")
    body = " ".join(fields + [call.read(file) or UNKNOWN for file in files])
    method = options.last("-X", "POST" if body else "GET").upper()
    _publish(call, body)
    if method in ("GET", "HEAD") or (path == "graphql" and not re.search(r"\bmutation\b", body)):
        return
    subject = body if path == "graphql" else f"/{path}"
    if method == "DELETE" or (path == "graphql" and re.search(r"\bdelete[A-Z]", body)):
        call.remote("destroy")
    elif re.search(_ACCESS, subject) or {"private=false", "visibility=public"} & set(fields):
        call.risk("expose")
    else:
        call.remote(next((activity for pattern, activity in _ACTIVITY_BY_PATH if re.search(pattern, subject)), "api"))
