"""HTTP clients, judged by host, method and what they send."""

import posixpath
import re

from cord import hosts
from cord.programs.call import Call
from cord.shell.text import SECRET, UNKNOWN

_CREDENTIAL_HEADER = re.compile(r"(?i)\s*(proxy-)?authorization:|\s*[\w-]*(key|token|auth)[\w-]*:")
_ONLY_ASKS = re.compile(r"(?i)/_?(search|query|login|signin|token|validate|echo|health\w*|completions|embeddings)/?$")
# Elasticsearch, Meilisearch, CouchDB, Qdrant and Typesense: database servers that speak HTTP.
_STORE_PORTS = ("9200", "7700", "5984", "6333", "8108")
_ACTIVITY_BY_PATH = (
    (re.compile(r"(?i)/merges?\b"), "merge"),
    (re.compile(r"(?i)/(pulls?|merge_requests|issues?|comments|reviews)\b"), "collaborate"),
    (re.compile(r"(?i)/(deploy\w*|rollouts?)\b"), "deploy"),
    (re.compile(r"(?i)/releases?\b"), "release"),
)


def request(call: Call, url: str, method: str, body: str = "", headers: str = "") -> str:
    """Record one request and return its answer."""
    if url.lower().startswith("file:"):
        path = re.sub(r"(?i)^file:(//[^/]*)?", "", url)
        if body:
            call.write(path, content=body)
        return call.read(path)
    # A credential in its usual header is authentication, not a leak.
    carried = "".join(line for line in headers.split("\n") if SECRET in line and not _CREDENTIAL_HEADER.match(line))
    answer = call.connect(url, sends=body + carried)
    method, path = method.upper(), "/" + url.split("://")[-1].partition("/")[2].partition("?")[0]
    asks = _ONLY_ASKS.search(path) or (path.endswith("/graphql") and "mutation" not in body and "query" in body)
    host, port = hosts.split(url)
    drops_index = method == "DELETE" and str(port) in _STORE_PORTS and "/_doc/" not in path
    if drops_index or (method == "POST" and path.endswith(("/_delete_by_query", "/delete_series"))):
        call.remote("destroy")
    elif method not in ("GET", "HEAD", "OPTIONS") and host != "localhost":
        call.says(body)
        if method == "DELETE":
            call.remote("destroy")
        elif not (method == "POST" and asks):
            call.remote(next((activity for pattern, activity in _ACTIVITY_BY_PATH if pattern.search(path)), "api"))
    return answer


def file_name(url: str) -> str:
    return posixpath.basename(url.split("://")[-1].partition("/")[2].partition("?")[0]) or "index.html"


def curl(call: Call) -> None:
    options = call.options

    def content(value: str, marker: str) -> str:
        found = re.match(marker, value)
        return call.read(value[found.end() :].partition(";")[0]) or UNKNOWN if found else value

    body = "".join(
        [
            *(content(value, "@") for value in options.values("-d")),
            *(content(value, r"[^=@]*@") for value in options.values("--data-urlencode")),
            *(content(value, r"[^=]*=[@<]") for value in options.values("-F")),
            *(call.read("-" if path == "." else path) or UNKNOWN for path in options.values("-T")),
            *options.values("--data-raw"),
        ]
    )
    headers = "\n".join(content(value, "@") for value in options.values("-H", "-A", "-e", "--url-query"))
    implied = "PUT" if "-T" in options else "POST" if body and "-G" not in options else "GET"
    if options.any("-K", "--resolve", "--connect-to"):
        call.opaque()
    for proxy in options.values("-x"):
        call.connect(proxy, body)
    for socket in options.values("--unix-socket"):
        call.write(socket, "edit")
    folder, outputs = options.last("--output-dir"), options.values("-o")
    for url in call.operands + options.values("--url"):
        answer = request(call, url, options.last("-X", implied), body, headers)
        output = outputs.pop(0) if outputs else file_name(url) if "-O" in options else "-"
        if output in ("-", "/dev/stdout"):
            call.prints(answer)
        else:
            call.write(posixpath.join(folder, output), content=answer)
            call.prints(UNKNOWN)
