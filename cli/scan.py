"""`sentinel scan`."""

import codecs
import json
import sys
from typing import BinaryIO

import click

from sentineld.client import Client
from sentineld.errors import SentinelError

from . import common

_LARGEST = 4 * 1024 * 1024


@click.command()
@click.argument("files", nargs=-1, type=click.File("rb", lazy=True))
@common.json_option
def scan(files: tuple[BinaryIO, ...], as_json: bool) -> None:
    """Check FILES or stdin for injected instructions, secrets, fraud and coercion. Exits 1 on a CHALLENGE or BLOCK."""
    worst = 0
    with Client() as daemon:
        for file in files or (sys.stdin.buffer,):
            with file:
                data = file.read(_LARGEST + 1)
            if len(data) > _LARGEST or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise SentinelError(f"{file.name} must be UTF-8 and at most 4 MB. Convert it, or scan it in parts.")
            result = daemon.call("scan", text=data.decode("utf-8-sig", "replace"), cwd=common.cwd())
            worst = max(worst, result["score"])
            if as_json:
                click.echo(json.dumps({"file": file.name, **result}))
                continue
            for found in result["findings"]:
                if not found["is_mention"]:
                    hidden = f", hidden by {found['hidden_by']}" * bool(found["hidden_by"])
                    rule = f"Article {found['article']}, {found['rule']}{hidden}"
                    common.say(f"{file.name}:{found['line']}: {found['why']} ({rule})")
            common.say(f"{file.name}: {result['decision']}", fg=common.COLOURS[result["decision"]])
    sys.exit(worst >= 5)
