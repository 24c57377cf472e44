"""The way out of a damaged log: keep it as evidence, and begin one whose first entry says why."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sentineld import paths
from sentineld.errors import SentinelError
from sentineld.keys import SigningKey

from . import chain, entries, head
from .log import sole_writer, unwritable
from .verify import Report, verify
from .writer import SegmentWriter


def archive(key: SigningKey, authorise: Callable[[], None]) -> Path:
    """Returns the folder that now holds the old log. `authorise` raises unless it is the owner who asks."""
    try:
        with sole_writer():
            report = verify()
            if report.problem is None:
                raise SentinelError("The audit log verifies, so there is nothing to set aside.")
            authorise()
            folder = _move_aside()
            _begin(key, report, folder)
    except OSError as error:
        raise unwritable(error) from error
    return folder


def _move_aside() -> Path:
    shelf = paths.state() / "audit-archive"
    shelf.mkdir(mode=0o700, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=shelf, prefix=entries.now()[:10] + "-"))
    shutil.copy(paths.public_key(), folder)
    # The marker stays, so being interrupted from here on leaves a log that still fails.
    for path in (paths.audit(), paths.audit_head()):
        with suppress(FileNotFoundError):
            path.rename(folder / path.name)
    return folder


def _begin(key: SigningKey, report: Report, folder: Path) -> None:
    assert report.problem
    notice = entries.about_the_log("archived", reason=report.problem.reason, bad=report.problem.seq, kept=str(folder))
    digest, line = chain.link(chain.START.hash, 1, entries.now(), entries.encode(notice, str))
    segment = SegmentWriter.after(0)
    try:
        segment.write(line)
    finally:
        segment.close()
    head.write(key, chain.Position(1, digest, segment.number, segment.size), closed=True, damage=None)
