"""Migration tools. Their entries say what destroys; this says when an ordinary migration reaches a shared database."""

import re

from cord.paths import within
from cord.programs.call import Call
from cord.programs.services import sql
from cord.programs.services.targets import addresses, change, is_shared, reach, stages

_VARIABLES = ("DATABASE_URL", "DB_URL", "DB_HOST", "PGHOST", "SQLALCHEMY_DATABASE_URI", "FLYWAY_URL", "GOOSE_DBSTRING")
_MIGRATES = frozenset(
    """migrate upgrade downgrade up down deploy push seed loaddata apply update run rollback revert redo undo latest
    stamp sync build snapshot force goto baseline repair execute dbshell createsuperuser prepare""".split()  # noqa: SIM905
)
_ONLY_LOOKS = frozenset(("status", "list", "show", "generate", "make", "create", "diff", "check", "new", "version"))
# These also run, build and update things that are not databases.
_FRAMEWORKS = ("flask", "mix", "rails", "rake", "artisan", "supabase")
_DATA_TASKS = frozenset(("db", "ecto", "migrate", "migration"))
_RAILS_DESTROYS = r"db:(drop|reset|purge|truncate_all|migrate:reset|schema:load|structure:load|seed:replant)\b"
_ORM_DESTROYS = (
    r"\.objects(\.all\(\))?\.delete\(\)|\b[A-Z]\w{0,60}(\.all|\.unscoped)?\.(delete|destroy)_all\b|::truncate\("
)


def migration(call: Call) -> None:
    call.opaque()
    options = call.options
    code = "\n;".join([*options.values("--statement"), *call.operands[1:], call.stdin])
    kinds = sql.classify(code) if {"execute", "dbshell", "query", "db"} & set(call.operands[:2]) else set()
    if {"shell", "shell_plus", "runner", "tinker"} & set(call.operands[:1]) and re.search(_ORM_DESTROYS, code):
        kinds.add("destroy")
    words = set(re.split(r"[\s:.-]", " ".join(call.operands[:5])))
    is_about_data = call.name not in _FRAMEWORKS or words & _DATA_TASKS
    if is_about_data and words & _MIGRATES and not words & _ONLY_LOOKS:
        kinds.add("write")
    if kinds:
        settings = [value for values in options.given.values() for value in values]
        settings += [word for word in call.operands if "=" in word]
        remote = reach(call, addresses(call, call.args, _VARIABLES))
        change(call, kinds, remote or is_shared(settings + stages(call)) or options.any("--linked", "--prod"))


def rails(call: Call) -> None:
    """Tasks come in any order, and the test database is there to be reset."""
    testing = "RAILS_ENV=test" in call.args or call.state.text("RAILS_ENV") == "test"
    if not testing and any(re.match(_RAILS_DESTROYS, task) for task in call.operands):
        call.remote("destroy")
    migration(call)


def django(call: Call) -> None:
    """A project in a temp folder, or one that the command makes, has a throwaway database."""
    analysis, cwd, words = call.analysis, call.state.cwd, call.operands
    if words[:1] == ["startproject"] and words[1:]:
        analysis.folders.add(call.locate(words[-1]).path)
    is_scratch = cwd in analysis.folders or (analysis.policy.is_scratch(cwd) and not within(cwd, analysis.project))
    is_named = call.options.any("--settings", "--database") or addresses(call, call.args, _VARIABLES)
    if is_scratch and not (is_named or analysis.is_elsewhere or is_shared(stages(call))):
        return call.opaque()
    if words[:1] in (["flush"], ["reset_db"], ["reset_schema"]) or words[:3:2] == ["migrate", "zero"]:
        call.remote("destroy")
    return migration(call)
