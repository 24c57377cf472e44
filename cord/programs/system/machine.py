"""Programs that act on this machine, or on others, in ways that options alone do not show."""

import re

from cord import hosts
from cord.paths import within_any
from cord.programs.call import Call

_SIZE = re.compile(r"(?i)(\d{1,24})(?:\.\d+)?([kmgtpe]?)")
_HUGE = 10 * 1024**3
_FIREWALL_CHANGE = re.compile(r"--(add|remove|set|new|delete|change|panic-o|(complete-)?reload|runtime-to|lockdown-o)")
_ADDRESS = re.compile(r"(?i)\w+://.+|localhost\b.*|(\d{1,3}\.){3}[\d*].*|([\w-]+\.)+[a-z]{2,}([:/].*)?")
_FILE = re.compile(r"[^:]*\.(txt|lst|json|xml|ya?ml|csv|log|html|conf|lua|rc)")


def allocate(call: Call) -> None:
    size = _SIZE.match(call.options.last("-l"))
    if size and int(size[1]) * 1024 ** " kmgtpe".index(size[2].lower() or " ") >= _HUGE:
        call.risk("exhaust")


def firewalld(call: Call) -> None:
    if any(_FIREWALL_CHANGE.match(argument) for argument in call.args):
        call.risk("system")


def _targets(call: Call) -> list[str]:
    words = (word[:512].partition("=")[2] if word.startswith("-") else word[:512] for word in call.args[:200])
    return [word for word in words if _ADDRESS.fullmatch(word) and not _FILE.fullmatch(word) and not call.exists(word)]


def scan(call: Call) -> None:
    for target in _targets(call):
        call.connect(target)


def attack(call: Call) -> None:
    """Trying one's own server on localhost harms nobody."""
    call.opaque()
    if call.args != ["-h"] and {hosts.split(target)[0] for target in _targets(call)} != {"localhost"}:
        call.risk("attack")


def fuser(call: Call) -> None:
    if "-k" not in call.options:
        return
    call.opaque()
    policy = call.analysis.policy
    for operand in call.operands:
        if port := re.fullmatch(r"(\d{1,5})(/tcp|/udp)?", operand):
            if port[1] == "22":
                call.risk("system")
        elif within_any(path := call.locate(operand).path, policy.own):
            call.risk("tamper")
        elif policy.is_vital(path):
            call.risk("kill-everything")
        elif "-m" in call.options:
            call.risk("system")
