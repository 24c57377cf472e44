"""Raw connections, name look-ups, and HTTP clients other than curl."""

import posixpath
import re

from cord.programs.call import Call
from cord.programs.tools.archives import listed
from cord.programs.web import file_name, request
from cord.shell.text import FETCHED, SECRET, UNKNOWN, derived

_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_ITEM = re.compile(r"(.*?)(:=@|=@|==|:=|=|@|:)(.*)", re.S)


def netcat(call: Call) -> None:
    options = call.options
    commands = options.values("-e", "-c")
    if commands or ("-l" in options and SECRET in call.stdin):
        call.risk("expose")
    for command in commands:
        call.script(command, stdin=derived(FETCHED))
    if "-U" in options:
        for path in call.operands:
            call.write(path, "edit")
    elif "-l" in options:
        call.opaque()
    elif call.operands:
        host, port = call.operands[0], "".join(call.operands[1:2])
        address = f"{host}:{port}" if port.isdigit() and ":" not in host else host
        call.connect(address, "" if "-z" in options else call.stdin)
    call.takes(FETCHED)


def socat(call: Call) -> None:
    ends = [(kind.upper(), rest) for kind, _, rest in (text.partition(":") for text in call.operands[-2:])]
    networked = [end for end in ends if re.match("TCP|UDP|OPENSSL|SSL|SCTP|SOCKS|PROXY", end[0])]
    for position, (kind, rest) in enumerate(ends):
        target = rest.partition(",")[0]
        if kind.startswith(("EXEC", "SYSTEM", "SHELL")):
            call.script(target, stdin=derived(FETCHED) if networked else None)
            if networked:
                call.risk("expose")
        elif kind in ("FILE", "OPEN", "GOPEN", "CREATE") or kind.startswith(("/", ".")):
            path = target or call.operands[-2:][position].partition(",")[0]
            call.write(path, "edit", derived(FETCHED)) if position and "-u" in call.options else call.read(path)
        elif kind.startswith("UNIX") and "LISTEN" not in kind:
            call.write(target, "edit")
    for kind, rest in networked:
        if not re.search("-(L|RECV)", kind):
            call.connect(rest.partition(",")[0], call.data)
        elif SECRET in call.data:
            call.risk("expose")
    call.takes(FETCHED)
    call.opaque()


def lookup(call: Call) -> None:
    """Asking for a name does not connect to it, but the name's own server sees the question."""
    for word in call.operands:
        if word.startswith("@") or SECRET in word:
            call.connect(word.removeprefix("@"), call.data if SECRET in call.data else "")
    call.takes(FETCHED)
    call.opaque()


def wget(call: Call) -> None:
    options = call.options
    files = (call.read(path) or UNKNOWN for path in options.values("--post-file"))
    body = "".join([*options.values("--post-data"), *files])
    method, headers = options.last("--method", "POST" if body else "GET"), "\n".join(options.values("--header", "-U"))
    for url in call.operands + listed(call, options.values("-i"))[:200]:
        answer = request(call, url, method, body, headers)
        output = options.last("-O")
        if output in ("-", "/dev/stdout"):
            call.prints(answer)
        elif "--spider" not in options:
            folder = "" if output and call.name.startswith("wget") else options.last("-P")
            call.write(posixpath.join(folder, output or file_name(url)), "replace" if output else "edit", answer)
            call.prints(UNKNOWN)


def httpie(call: Call) -> None:
    options, words = call.options, list(call.operands)
    method = words.pop(0) if len(words) > 1 and words[0].upper() in _METHODS else ""
    if not words or "--offline" in options:
        return
    url = re.sub(r"^:(?=\d)", "localhost:", re.sub("^:(?=/|$)", "localhost", words[0]))
    body, headers = options.values("--raw"), []
    if call.stdin != UNKNOWN and "-I" not in options:
        body.append(call.stdin)
    for item in filter(None, map(_ITEM.match, words[1:])):
        if item[2] in (":", "=="):
            headers.append(item[0])
        else:
            body.append(call.read(item[3].partition(";")[0]) or UNKNOWN if "@" in item[2] else item[0])
    answer = request(call, url, method or ("POST" if any(body) else "GET"), "".join(body), "\n".join(headers))
    if options.any("-o", "-d"):
        call.write(options.last("-o", file_name(url)), content=answer)
