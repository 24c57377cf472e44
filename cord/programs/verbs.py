"""The words of a `does` list in policy: each is a verb, then what it applies to."""

import re
from collections.abc import Callable, Iterable

from cord.effects import Kind
from cord.programs.call import Call
from cord.programs.elsewhere import elsewhere
from cord.shell.text import ENDLESS, SECRET, UNKNOWN, known

_POSITION = re.compile(r"@(-?\d*)(:?)(-?\d*)")


def perform(does: Iterable[str], call: Call, operands: list[str]) -> None:
    for phrase in does:
        verb, _, selector = phrase.partition(" ")
        if whole := NAMING_VERBS.get(verb):
            whole(call, selector)
        elif listed := LIST_VERBS.get(verb):
            listed(call, select(selector, call, operands))
        else:
            for item in select(selector, call, operands):
                ITEM_VERBS[verb](call, item)


def select(selector: str, call: Call, operands: list[str]) -> list[str]:
    """`@` is the operands, sliced as in Python; `-o` an option's values; `a|b` is b when a gives nothing."""
    for choice in selector.split("|"):
        if position := _POSITION.fullmatch(choice):
            start, end = (int(number) if number else None for number in (position[1], position[3]))
            chosen = operands[start:end] if position[2] or start is None else operands[start:][:1]
        elif choice.startswith("-") and choice != "-":
            chosen = [value for value in call.options.values(choice) if value]
        elif choice.startswith("$"):
            chosen = [value] if (value := call.state.text(choice[1:])) else []
        elif choice.startswith("~"):
            chosen = [call.analysis.policy.home + choice[1:]]
        else:
            chosen = [UNKNOWN if choice == "?" else choice]
        if chosen:
            return chosen
    return []


def _edit(call: Call, path: str) -> None:
    call.write(path, "tree" if call.is_folder(path) or not known(path) else "edit")


def _create(call: Call, path: str) -> None:
    if not call.exists(path):
        call.write(path, "edit", "")


def _filter(call: Call, paths: list[str]) -> None:
    """Prints some of the lines that it reads, so a list of paths stays within the same bounds."""
    for path in paths:
        call.read(path)
    if not paths:
        call.prints(call.stdin.replace(ENDLESS, UNKNOWN))


def _run_elsewhere(call: Call, argv: list[str], shared: bool) -> None:
    with elsewhere(call, shared):
        call.run(argv)


def _fetch(call: Call, address: str) -> None:
    call.connect(address)


def _read(call: Call, path: str) -> None:
    call.read(path)


def _code(call: Call, path: str) -> None:
    call.code(path)


def _send(call: Call, address: str) -> None:
    call.connect(address, sends=call.data)


def _uses(call: Call, what: str) -> None:
    """A credential, a socket or a host that the program needs. An approval grants it; alone it raises no question."""
    if what.startswith(("~", "/")):
        if call.exists(path := re.sub("^~", call.analysis.policy.home, what)):
            call.add(Kind.SECRET, call.locate(path).path, "uses")
    else:
        call.add(Kind.SECRET if what.startswith("$") else Kind.NETWORK, what, "uses")


def _secret(call: Call, name: str) -> None:
    call.add(Kind.SECRET, name, "read")
    call.takes(SECRET)


ITEM_VERBS: dict[str, Callable[[Call, str], None]] = {
    "cd": Call.chdir,
    "read": _read,
    "code": _code,
    "create": _create,
    "edit": _edit,
    "replace": Call.write,
    "mode": lambda call, path: call.write(path, "mode"),
    "tree": lambda call, path: call.write(path, "tree"),
    "delete": Call.delete,
    "sweep": lambda call, path: call.delete(path, "sweep"),
    "fetch": _fetch,
    "send": _send,
    "script": Call.script,
    "says": Call.says,
}
LIST_VERBS: dict[str, Callable[[Call, list[str]], None]] = {
    "run": Call.run,
    "shell": lambda call, words: call.script(" ".join(words)),
    "filter": _filter,
    "run-in-container": lambda call, argv: _run_elsewhere(call, argv, shared=False),
    "run-on-server": lambda call, argv: _run_elsewhere(call, argv, shared=True),
}
NAMING_VERBS: dict[str, Callable[[Call, str], None]] = {
    "opaque": lambda call, _: call.opaque(),
    "endless": lambda call, _: call.prints(ENDLESS),
    "privilege": lambda call, _: call.add(Kind.PRIVILEGE, call.name),
    "secret": _secret,
    "uses": _uses,
    "needs": lambda call, activity: call.add(Kind.EXECUTE, call.name, "known", "" if call.dry else activity),
    "remote": Call.remote,
    "risk": Call.risk,
}
