"""Hosts are compared by label."""

import ipaddress
import re

from cord.shell.text import known

_AUTHORITY = re.compile(r"(?:[A-Za-z][\w+.-]*:/{2,3}|(?i:https?|ftps?):/)?([^/?#]*)")
_HOST_PORT = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::(\d+)$)?")


def split(address: str) -> tuple[str, int | None]:
    """The host and port of a URL, `user@host:path` or `host:port`. An unknown host is empty."""
    found = _AUTHORITY.match(address)
    assert found  # the pattern also matches nothing
    if "\\" in found[1]:  # clients disagree about which side of a backslash is the host
        return found[1], None
    authority = found[1].rpartition("@")[2]
    parts = _HOST_PORT.match(f"[{authority}]" if authority.count(":") > 1 and "[" not in authority else authority)
    assert parts
    host = (parts[1] or parts[2] or "").lower().rstrip(".")
    if not known(host):
        # "$(cat key).evil.example" still says where the data goes.
        host = "*" + tail[0] if (tail := re.search(r"\.[\w-]+(\.[\w-]+)+$", host)) else ""
    return "localhost" if _is_loopback(host) else host, int(parts[3]) if parts[3] and len(parts[3]) < 6 else None


def join(host: str, port: int | None) -> str:
    bracketed = f"[{host}]" if ":" in host else host
    return f"{bracketed}:{port}" if host and port else bracketed


def grant_covers(grant: str, host: str, port: int | None = None) -> bool:
    """`example.com` is that host alone, `*.example.com` those beneath it, and `:port` narrows either."""
    granted, granted_port = split(grant)
    if granted_port is not None and port is not None and port != granted_port:
        return False
    return host == granted or (granted.startswith("*.") and host.endswith(granted[1:]))


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified
