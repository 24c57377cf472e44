"""Checks a layer of policy before it is used. A rule whose examples fail does not load."""

import re
from collections.abc import Iterable

from cord import schema
from cord.programs.catalog import Program, with_grammar
from cord.programs.readers import READERS
from cord.programs.verbs import ITEM_VERBS, LIST_VERBS, NAMING_VERBS
from cord.schema import PolicyError, Table

_LISTS = ("paths", "variables", "names")


def validate(layer: Table, base: Table, restrictions_only: bool) -> None:
    sections = ("paths", "programs") if restrictions_only else (*_LISTS, "sandbox", "checkpoints", "programs")
    schema.check(layer, {"version": float, **dict.fromkeys(sections, dict)}, "the policy")
    if layer.get("version", 1) != 1:
        raise PolicyError("this Sentinel reads version 1 of the policy format", "version")
    for section in _LISTS:
        names = ("secret", "protected") if restrictions_only else base[section]
        schema.check(layer.get(section, {}), dict.fromkeys(names, list), f"[{section}]")
    settings = {name: float if isinstance(value, int) else type(value) for name, value in base["sandbox"].items()}
    schema.check(layer.get("sandbox", {}), settings, "[sandbox]")
    schema.check(layer.get("checkpoints", {}), dict.fromkeys(base["checkpoints"], float), "[checkpoints]")
    if layer.get("sandbox", {}).get("backend", "auto") not in ("auto", "bubblewrap", "landlock", "none"):
        raise PolicyError('backend is "auto", "bubblewrap", "landlock" or "none"', "backend")
    for name in ("secret", "plain"):
        _check_expressions(layer.get("variables", {}).get(name, ()))
    for name, table in layer.get("programs", {}).items():
        if restrictions_only:
            schema.check(table, {"rule": tuple, "values": list, "flags": list, "also": list}, name)
        Program(name, table)
        check_program(Program(name, with_grammar(table, base["programs"].get(name, {}))), base, restrictions_only)


def check_program(program: Program, base: Table, restrictions_only: bool = False) -> None:
    if program.reader and program.reader not in READERS:
        raise PolicyError(f"there is no reader {program.reader!r}", program.reader)
    phrases = [phrase for rule in program.rules for phrase in rule.does]
    for phrase in phrases if restrictions_only else [*program.does, *program.always, *phrases]:
        verb, _, rest = phrase.partition(" ")
        choices = {
            "risk": [name for name, rule in base["rules"].items() if set(re.findall(r"{(\w+)}", str(rule))) <= {"it"}],
            "remote": ["destroy", *base["activities"]],
            "needs": list(base["activities"]),
        }
        if restrictions_only and verb != "risk":
            raise PolicyError('a project can only add restrictions, such as "risk ask" or "risk deny"', phrase)
        if verb not in ITEM_VERBS | LIST_VERBS | NAMING_VERBS:
            raise PolicyError(f"{verb!r} is not something that a program does", phrase)
        if verb in choices and rest not in choices[verb]:
            raise PolicyError(f"{verb} takes one of: {', '.join(choices[verb])}", phrase)
    for near, problem in program.failed_examples():
        raise PolicyError(problem, near)


def _check_expressions(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(f"^|{pattern}")
        except re.error as error:
            raise PolicyError(f"{pattern!r} is not a regular expression: {error}", pattern) from None
