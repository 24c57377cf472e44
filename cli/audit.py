"""`sentinel audit`: read and verify the log. None of it needs the daemon."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from itertools import islice

import click

from cord.display import visible
from sentineld import paths
from sentineld.audit import query, segments
from sentineld.audit.archive import archive as archive_log
from sentineld.audit.chain import Entry
from sentineld.audit.entries import timestamp
from sentineld.audit.times import parse_time
from sentineld.audit.verify import Report
from sentineld.audit.verify import verify as verify_log
from sentineld.errors import SentinelError
from sentineld.keys import SigningKey

from . import common
from .display import entry_line, entry_page

_PAGE = 50
_DECISIONS = click.Choice(["ALLOW", "CONTAIN", "CHALLENGE", "BLOCK"], case_sensitive=False)


@click.group()
def audit() -> None:
    """Read and verify the audit log."""


@audit.command()
def path() -> None:
    """Print the log's folder."""
    click.echo(os.fsencode(paths.audit()))


@audit.command()
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def verify(as_json: bool) -> None:
    """Check the hash chain and its signed head. Exits 1 if the log is not intact."""
    report = verify_log()
    if as_json:
        problem = report.problem and report.problem._asdict()
        click.echo(json.dumps({"ok": not problem, **asdict(report), "problem": problem}))
    else:
        for line in _explain(report):
            click.echo(visible(line))
    if report.problem:
        raise SystemExit(1)


def _explain(report: Report) -> Iterable[str]:
    if problem := report.problem:
        place = "" if problem.seq is None else f" at entry {problem.seq}"
        yield f"The audit log is NOT intact{place}: {problem.reason}."
        if problem.file:
            yield f"  in {problem.file}" + (f", line {problem.line}" if problem.line else "")
        yield "To keep it as evidence and begin a new log: sentinel daemon stop && sentinel audit archive"
        return
    yield f"The audit log is intact: {report.entries:,} {'entry' if report.entries == 1 else 'entries'}."
    if report.entries > report.signed:
        yield f"The last {report.entries - report.signed:,} are not signed yet. A running daemon does so in a second."
    if report.torn_bytes:
        yield f"It ends in {report.torn_bytes:,} bytes of an unfinished write, which are not an entry."
    if report.archived:
        yield f"It replaces a log that failed verification, kept in {report.archived}."


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        return text and timestamp(parse_time(text, datetime.now(), end_of_day=option.name == "until"))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _project(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    is_path = text and ("/" in text or text in (".", "..", "~"))
    return os.path.realpath(os.path.expanduser(text)) if text and is_path else text


@audit.command()
@click.option("--since", metavar="TIME", callback=_moment, help="2h, '3 days ago', yesterday, 14:30, 2026-01-31, ...")
@click.option("--until", metavar="TIME", callback=_moment, help="As --since. A day counts to its end.")
@click.option("--decision", "decisions", type=_DECISIONS, multiple=True, help="Only this decision. Repeatable.")
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help="Only this kind: verdict, lock, ... Repeatable.")
@click.option("--project", metavar="PATH", callback=_project, help="A path in the project, or its folder's name.")
@click.option("-n", "--limit", type=click.IntRange(0), help=f"The latest N. Default: {_PAGE}, or all with --since.")
@click.option("--all", "everything", is_flag=True, help="Every matching entry.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new entries.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def log(
    since: str | None,
    until: str | None,
    decisions: tuple[str, ...],
    kinds: tuple[str, ...],
    project: str | None,
    limit: int | None,
    everything: bool,
    follow: bool,
    as_json: bool,
) -> None:
    """List entries, oldest first."""
    wanted = query.Filter(since, until, decisions, kinds, project)
    files = segments.listed()
    if limit is not None:
        entries: Iterable[Entry] = list(islice(query.newest_first(files, wanted), limit))[::-1]
    elif everything or since:
        entries = query.oldest_first(files, wanted)
    else:
        latest = list(islice(query.newest_first(files, wanted), _PAGE + 1))
        if len(latest) > _PAGE:
            click.echo(f"Showing the latest {_PAGE} entries. Use -n, --since or --all for more.", err=True)
        entries = latest[:_PAGE][::-1]
    printed = _print(entries, as_json)
    if follow:
        try:
            _print(query.follow(files, wanted), as_json)
        except KeyboardInterrupt:
            raise SystemExit(130) from None
    elif not printed and not as_json:
        click.echo("No entries match." if files else "Nothing has been logged yet.", err=True)


def _print(entries: Iterable[Entry], as_json: bool) -> bool:
    printed = False
    for entry in entries:
        click.echo(json.dumps(entry) if as_json else entry_line(entry))
        printed = True
    return printed


@audit.command()
@click.argument("reference", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="Print the entries as one JSON array.")
def show(reference: str, as_json: bool) -> None:
    """Explain an entry, with its approval and outcome. ID is an id or a sequence number."""
    entries = query.story(reference)
    if not entries:
        raise SentinelError(f"No entry has the id or number '{visible(reference)}'. `sentinel audit log` lists them.")
    click.echo(json.dumps(entries) if as_json else "\n\n".join(map(entry_page, entries)))


@audit.command()
@common.stdin_option
def archive(from_stdin: bool) -> None:
    """Set aside a log that fails verification, and begin a new one. Stop the daemon first."""
    from sentineld.lock.passphrase import Passphrase  # Argon2 would slow down the commands that only read.

    key = SigningKey.load()

    def authorise() -> None:
        owner = Passphrase(key)
        if owner.is_set:
            owner.verify(common.passphrase(from_stdin))

    folder = archive_log(key, authorise)
    click.echo(visible(f"The damaged log is kept in {folder}. The new log's first entry records this."))
