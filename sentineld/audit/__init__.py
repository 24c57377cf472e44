"""The hash-chained, signed record of everything Sentinel decides. `docs/audit.md` gives the format.

The daemon needs only what is exported here; `verify`, `query` and `archive` are imported by those who use them.
"""

from .entries import new_id
from .log import AuditLog

__all__ = ["AuditLog", "new_id"]
