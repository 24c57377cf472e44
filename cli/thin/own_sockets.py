"""Whether a server is one of the project's own, for a supervisor that has no daemon to ask."""

import posix
from collections.abc import Callable

_LOOPBACK = (b"127.", b"::ffff:127.")
_LISTENING = b"0A"


def is_own(where: bytes, port: int, is_ours: Callable[[int], bool]) -> bool:
    if where[:1] in (b"/", b"\0"):
        name = where.replace(b"\0", b"@")
        inodes = {row[6] for row in _table("unix") if row[7:] == [name] and int(row[3], 16)}
    elif where in (b"::1", b"::", b"0.0.0.0") or where.startswith(_LOOPBACK):
        rows = _table("tcp") + _table("tcp6")
        inodes = {row[7].split()[2] for row in rows if row[3] == _LISTENING and int(row[1][-4:], 16) == port}
    else:
        return False
    pids = [int(name) for name in posix.listdir("/proc") if name.isdigit()]
    held = {link for pid in pids if is_ours(pid) for link in _descriptors(pid)}
    return bool(inodes) and all(b"socket:[%s]" % inode in held for inode in inodes)


def _table(name: str) -> list[list[bytes]]:
    try:
        with open(f"/proc/net/{name}", "rb") as file:
            return [line.split(None, 7) for line in file.read().splitlines()[1:]]
    except OSError:
        return []


def _descriptors(pid: int) -> list[bytes]:
    links = []
    try:
        for name in posix.listdir(b"/proc/%d/fd" % pid):
            try:  # noqa: SIM105
                links.append(posix.readlink(b"/proc/%d/fd/%s" % (pid, name)))
            except OSError:
                pass
    except OSError:
        pass
    return links
