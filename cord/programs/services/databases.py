"""Database clients. Their entries spell the options alike: --host, --database, --statement, --file and --output."""

import re

from cord.programs.call import Call
from cord.programs.services import sql
from cord.programs.services.targets import addresses, change, is_shared, reach
from cord.shell.text import UNKNOWN, known

_HOST_VARIABLES = {"psql": ("PGHOST", "PGHOSTADDR"), "mysql": ("MYSQL_HOST",), "mariadb": ("MYSQL_HOST",)}
_SHELL_ESCAPE = r"(?m)(?:^[ \t]{0,20}(?:\\!|\.shell |\.system |system |:?!!)|\\! |\\[og] ?\|)(.+)"
_PROGRAM = r"(?i)\b(?:(?:to|from) program|xp_cmdshell) '([^']*)'"
_INCLUDE = r"(?m)^(?:\\ir?|\\include|\\\.|source|SOURCE|\.read|:r) +([^\s;]+)"
_OUTPUT = r"(?m)^(?:\\o|\.output|\.once|\.backup|\.save) +['\"]?([^\s|'\"-][^\s'\"]*)"
_REDIS = {
    "destroy": r"flushall|flushdb|shutdown|debug (segfault|crash|reload)|cluster (reset|flushslots)|function flush"
    r"|(replicaof|slaveof) (?!no )|eval .*\bredis\.p?call\(.(flush|del.,\s?unpack)|config set (dir|dbfilename) ",
    "access": r"acl (setuser|deluser)|config set (requirepass|protected-mode|bind)|module load",
    "write": r"([hlm]?set\w*|getset|\w?del|getdel|unlink|p?expire\w*|persist|rename\w*|h?(in|de)cr\w*|append|[lr]push"
    r"|[lr]pop|[szx]add|[lsz]rem\w*|[lx]trim|publish|restore|move|migrate|swapdb|eval\w*|config set|client kill)\b",
}
_MONGO = {
    "destroy": r"\.(dropDatabase|drop|dropAllUsers|dropUser|shutdownServer)\s*\(|\{\s*(dropDatabase|drop)\s*:"
    r"|\.(deleteMany|remove|updateMany)\s*\(\s*(\{\s*\}|\))",
    "access": r"\.(createUser|updateUser|grantRolesToUser|changeUserPassword)\s*\(",
    "write": r"\.(insert|update|delete|remove|replace|save|bulkWrite|create|drop|rename|findOneAnd|findAnd)\w*\s*\(",
}
_JS_DATA = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|//[^\n]*+"""


def _text(call: Call, given: list[str]) -> str:
    """The statements given as arguments and in files, or else on standard input."""
    parts = [*call.options.values("--statement"), *given, *map(call.code, call.options.values("--file"))]
    return "\n;\n".join(parts) if parts else call.stdin


def _read_sql(call: Call, text: str) -> set[str]:
    text = sql.without_rows(text)
    text += "".join("\n;\n" + sql.without_rows(call.code(path)) for path in re.findall(_INCLUDE, text)[:20])
    for command in re.findall(_SHELL_ESCAPE, text)[:50]:
        call.script(command)
    for path in call.options.values("--output") + re.findall(_OUTPUT, text)[:50]:
        call.write(path)
    lowered = text.lower()
    if "program '" in lowered or "xp_cmdshell" in lowered:
        for command in re.findall(_PROGRAM, text)[:50]:
            call.script(command)
    return sql.classify(text, mysql=call.name.startswith(("my", "maria")))


def _is_remote(call: Call, words: list[str]) -> bool:
    words = words + call.options.values("--database")
    remote = reach(call, addresses(call, words, _HOST_VARIABLES.get(call.name, ())))
    return remote or is_shared(words) or not all(known(word[:1]) for word in words[:1])


def client(call: Call) -> None:
    change(call, _read_sql(call, _text(call, [])), _is_remote(call, call.operands))


def hosted(call: Call) -> None:
    """A client of a service that is never local, whose statement may also be an operand."""
    given = [word for word in call.operands if " " in word.strip()]
    if given or call.options.any("--statement", "--file") or len(call.stdin) > len(call.data):
        reach(call, addresses(call, []))
        change(call, _read_sql(call, _text(call, given)), "--local" not in call.options)


def embedded(call: Call) -> None:
    """SQLite and DuckDB, where the database is a file."""
    database, *given = call.operands or [":memory:"]
    kinds = _read_sql(call, _text(call, given) + "".join("\n;\n" + text for text in call.options.values("-cmd")))
    path = database.removeprefix("file:").partition("?")[0]
    if "unknown" in kinds:
        call.opaque()
    if path in ("", ":memory:"):
        return
    call.read(path)
    if kinds - {"unknown"} and "-readonly" not in call.options:
        call.write(path, "replace" if "destroy" in kinds else "edit")
        if "destroy" in kinds and is_shared([path]):
            call.remote("destroy")


def loader(call: Call) -> None:
    """A tool that writes to the server that it names."""
    change(call, {"write"}, _is_remote(call, call.operands))


def dumper(call: Call) -> None:
    _is_remote(call, call.operands)


def redis(call: Call) -> None:
    lines = [" ".join(call.operands)] if call.operands else call.stdin.split("\n")
    commands = {line.strip().lower()[:300] for line in lines}
    kinds = {kind for kind, pattern in _REDIS.items() if any(map(re.compile(pattern).match, commands))}
    # Keys that another command lists, as in `--scan | xargs redis-cli del`.
    if any(command.startswith((f"del {UNKNOWN}", f"unlink {UNKNOWN}")) for command in commands):
        kinds.add("destroy")
    change(call, kinds, _is_remote(call, []))


def mongo(call: Call) -> None:
    scripts = [word for word in call.operands if word.endswith(".js")]
    code = re.sub(_JS_DATA, "_", _text(call, [call.code(path) for path in scripts]))
    kinds = {kind for kind, pattern in _MONGO.items() if re.search(pattern, code)}
    servers = [word for word in call.operands if word not in scripts]
    servers = [word if "://" in word or "/" not in word else f"mongodb://{word}" for word in servers]
    change(call, kinds if known(code) else kinds | {"unknown"}, _is_remote(call, servers))
