"""What SQL text would do. Comments and string literals are only data."""

import re

from cord.shell.text import known

_STANDARD = r"""'[^']*+'?|--[^\n]*+|/\*.*?(?:\*/|\Z)|"[^"]*+"?|`[^`]*+`?|\$(\w{0,30})\$.*?(?:\$\1\$|\Z)"""
_MYSQL = r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|(?:--(?!\S)|#)[^\n]*+|/\*!\d*|/\*.*?(?:\*/|\Z)|`[^`]*+`?"""
_COPIED_ROWS = r"(?s)FROM stdin;\n.*?(?:\n\\\.|\Z)"
_SEPARATOR = r";|\n(?:GO\b|/(?=\s))|\\G\w*|(?<![^\n])[\\.][^\n]*+"
_KEEPS_DATA = r"(?:INDEX|TRIGGER|VIEW|FUNCTION|PROCEDURE|TEMP|TEMPORARY|CONSTRAINT|DEFAULT|NOT|KEY|FOREIGN|CHECK)\b"
_PREAMBLE = r"(?:(?:EXPLAIN \(?ANALYZE[^()]{0,60}?\)?|DO|BEGIN|IF .{0,200}?(?:NULL|THEN|\))) (?=[A-Z]))*"
_DESTROYS = rf"(?:DROP (?!{_KEEPS_DATA})|TRUNCATE\b|RESET MASTER|PURGE |ALTER .*?\b(?:DROP (?!{_KEEPS_DATA})|TRUNCATE))"
_CHANGES_ROWS = r"(?:^|^WITH .*?[()] ?)(?:DELETE|UPDATE)\b"
_ALWAYS_TRUE = (
    r"(?:^|\bOR )\(?(?:TRUE|1|(\w{1,40}|\?) ?= ?\1|(?:1|ID) ?>=? ?0|ID IS NOT NULL)\)?(?: OR\b| RETURNING\b|$)"
)
_PLAIN_INSERTS = r"""(?m)^(?:(?:INSERT INTO|insert into) (?:[^;'"$*#\\\n-]++|'[^'"$*`\\\n]*+')*+;\n)++"""
_ACCESS = r"(?:GRANT|REVOKE|SET PASSWORD|(?:CREATE|ALTER) (?:USER|ROLE|LOGIN))\b|ALTER .*\bDISABLE ROW LEVEL"
_WRITES = (
    r"(?:INSERT|REPLACE|MERGE|UPSERT|CREATE|ALTER|DROP|RENAME|CALL|EXEC|EXECUTE|LOAD|REINDEX|REFRESH|KILL|SET GLOBAL)\b"
    r"|COPY [^(]\S*+(?: ?\([^)]*\))? FROM\b|WITH .*\bINSERT INTO\b|SELECT PG_TERMINATE_BACKEND"
)


def without_rows(source: str) -> str:
    """A dump without the bulk of its data, which is slow to read and says nothing more."""
    return re.sub(_PLAIN_INSERTS, "INSERT INTO t;\n", re.sub(_COPIED_ROWS, "FROM stdin;", source))


def classify(source: str, mysql: bool = False) -> set[str]:
    """Some of "destroy", "access", "write" and "unknown". Statements that only read give nothing."""
    code = re.sub(_MYSQL if mysql else _STANDARD, _blank, source, flags=re.S)
    statements = [" ".join(part.split()) for part in re.split(_SEPARATOR, code.upper()) if part.strip()]
    if not mysql and _is_rolled_back(statements):
        return set()
    return {"write" if statement.startswith("INSERT ") else _kind(statement) for statement in set(statements)} - {""}


def _blank(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == "$" and re.search(r"(?i)\bDO\s*$", found.string[max(0, found.start() - 12) : found.start()]):
        return " " + re.sub(r"'[^']*'|\$\w*\$", " ", text)
    if text[0] in '"`':  # a name, which may be compared with another
        return f" N{found.start()} "
    return " " if text[0] in "-/#" else " ? "


def _is_rolled_back(statements: list[str]) -> bool:
    opened = bool(statements) and statements[0] in ("BEGIN", "BEGIN TRANSACTION", "START TRANSACTION")
    endings = [statement for statement in statements if statement.startswith(("COMMIT", "END", "ROLLBACK", "ABORT"))]
    return opened and endings == statements[-1:] == ["ROLLBACK"]


def _own_clauses(text: str) -> str:
    """The text without its subqueries, up to the bracket that closes it."""
    kept: list[str] = []
    depth = hidden = 0
    for piece in re.split(r"(\( ?SELECT\b|[()])", text):
        if piece.startswith("("):
            depth += 1
            hidden = hidden or (depth if piece != "(" else 0)
        if piece == ")" and not depth:
            break
        kept.append("?" if hidden else piece)
        if piece == ")":
            hidden, depth = 0 if hidden == depth else hidden, depth - 1
    return "".join(kept)


def _kind(statement: str) -> str:
    if preamble := re.match(_PREAMBLE, statement):
        statement = statement[preamble.end() :]
    if re.match(_DESTROYS, statement) or re.match(r"CREATE OR REPLACE (TABLE|DATABASE|SCHEMA)\b", statement):
        return "destroy"
    if rows := re.match(_CHANGES_ROWS, statement):
        _, where, condition = _own_clauses(statement[rows.end() :]).partition(" WHERE")
        bounded = not re.search(_ALWAYS_TRUE, condition.strip()) if where else " LIMIT " in statement
        return "write" if bounded else "destroy"
    if re.match(_ACCESS, statement):
        return "access"
    return "write" if re.match(_WRITES, statement) else "" if known(statement[:1]) else "unknown"
