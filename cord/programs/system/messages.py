"""Programs that pass a message to a person or an agent."""

import re

from cord.programs.call import Call
from cord.shell.text import UNKNOWN

_MOST_RECIPIENTS = 64


def prompt(call: Call) -> None:
    if call.stdin.strip(UNKNOWN):
        call.says(call.stdin)


def mail(call: Call) -> None:
    options = call.options
    addresses = (call.operands + options.values("--to", "-c", "-b"))[:_MOST_RECIPIENTS]
    if not addresses and "-t" not in options:
        return call.opaque()  # it only opens the mailbox
    prompt(call)
    for path in options.values("-a", "-A", "-i"):
        if ":" not in path:
            call.read(path.lstrip("@"))
    addresses += re.findall(r"(?im)^(?:to|b?cc):.*", call.stdin[:4096])
    for domain in re.findall(r"@([\w.-]+)", " ".join(addresses)) or [UNKNOWN]:
        call.connect(domain, sends=call.data)
    return call.remote("api")
