"""Which server a database tool talks to, and what a change there amounts to."""

import re
from collections.abc import Collection

from cord import hosts
from cord.effects import Kind
from cord.programs.call import Call
from cord.shell.text import known

# The usual names of a development database, seen from a container beside it.
_LOCAL = ("localhost", "db", "database", "postgres", "mysql", "mariadb", "redis", "mongo", "host.docker.internal")
_URL = r"(?:^|[=\s])(?:jdbc:)?((?!file:|sqlite|duckdb)[a-z][\w+]{1,30}://\S+)"
_KEYWORD = r"(?i)(?:^|[\s;])(?:host|hostaddr|server)=([^\s;,]+)"
_SHARED = r"(?i)(?<![a-z])(?:prod|production|prd|staging|live)(?![a-z])"
_STAGES = ("RAILS_ENV", "RACK_ENV", "NODE_ENV", "APP_ENV", "MIX_ENV", "FLASK_ENV", "ENVIRONMENT", "STAGE")


def addresses(call: Call, words: list[str], variables: Collection[str] = ()) -> list[str]:
    """The servers named by `--host`, by connection strings among `words`, or else by the variables."""
    named = [host for host in call.options.values("--host") if host]
    for word in words[:200]:
        named += [found[1] for pattern in (_URL, _KEYWORD) if (found := re.search(pattern, word[:2000]))]
    named = named or [value for name in variables if (value := call.state.text(name)) and known(value[:1])]
    files = ("/", ".", "file:", "sqlite")
    return [re.sub(r"^jdbc:|[;,].*", "", name) for name in named if not name.startswith(files) and ":///" not in name]


def reach(call: Call, servers: list[str]) -> bool:
    """Connect to them. True when one is another machine."""
    remote = False
    for server in servers:
        host, port = hosts.split(server)
        if host in _LOCAL:
            call.add(Kind.NETWORK, "localhost", "uses")
        else:
            # Without its password, which is authentication and not a leak.
            call.connect(hosts.join(host, port))
            remote = True
    return remote


def stages(call: Call) -> list[str]:
    return [call.state.text(name) for name in (*_STAGES, "DJANGO_SETTINGS_MODULE", "ASPNETCORE_ENVIRONMENT")]


def is_shared(words: list[str]) -> bool:
    """Whether the words name production or staging."""
    return any(re.search(_SHARED, word[:2000]) for word in words)


def change(call: Call, kinds: Collection[str], remote: bool) -> None:
    if "destroy" in kinds:
        call.remote("destroy")
    elif remote and "access" in kinds:
        call.risk("expose")
    elif remote and "write" in kinds:
        call.remote("data")
    elif kinds:
        call.opaque()
