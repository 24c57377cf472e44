"""Stand-ins for secrets. Tools that look for an optional secret go on without it, and an open is noticed."""

import contextlib
import hashlib
import os
import re
import threading
import time
from pathlib import Path

from sentineld import inotify

_NPM_LEFT_OUT = re.compile(r"(?im)^[ \t]*(?:[#;]|[^=\n]*(?:_auth|password|token|secret|key|otp|proxy)[\w-]*\s*=).*\n?")
_MOST_NAMES = 50
STAND_IN = b"SENTINEL_HID_THIS_FILE=1\n"
"""Any loader of env files takes it, and a copy says what it is."""


def without_logins(npmrc: Path) -> bytes:
    """npm's registry is set beside its token, and without it packages would come from the wrong place."""
    text = _NPM_LEFT_OUT.sub("", npmrc.read_text("utf-8-sig", errors="replace"))
    return re.sub(r"://[^/\s]*@", "://", text).encode()


class Masks:
    def __init__(self, folder: Path, watched: bool = False) -> None:
        self._folder = folder
        self._turn = threading.Lock()
        self._secret_of: dict[int, str] = {}
        self._opened: dict[str, float] = {}
        self._inotify: inotify.Inotify | None = None
        with contextlib.suppress(OSError):
            self._inotify = inotify.Inotify() if watched else None

    def make(self, secret: str, shown: list[str], list_names: bool) -> str:
        """For a folder, `shown` are the paths in it that will be mounted over the stand-in."""
        mask = self._folder / hashlib.sha256(os.fsencode("\0".join([secret, *shown]))).hexdigest()[:16]
        self._folder.mkdir(exist_ok=True)
        if not os.path.isdir(secret):
            mask.write_bytes(without_logins(Path(secret)) if secret.endswith("/.npmrc") else b"")
        else:
            mask.mkdir(exist_ok=True)
            for path in [f"{secret}/{name}" for name in os.listdir(secret)[: _MOST_NAMES * list_names]] + shown:
                inner = mask / os.path.relpath(path, secret)
                inner.parent.mkdir(parents=True, exist_ok=True)
                inner.mkdir(exist_ok=True) if os.path.isdir(path) else inner.touch()
        with self._turn, contextlib.suppress(OSError):
            if self._inotify and list_names and not secret.endswith("/.npmrc"):
                self._secret_of[self._inotify.watch(str(mask), inotify.OPEN)] = secret
        return str(mask)

    def stand_in(self, secret: str, can_open: bool) -> str:
        mask = self._folder / hashlib.sha256(os.fsencode(f"{can_open} {secret}")).hexdigest()[:16]
        if not mask.exists():
            self._folder.mkdir(exist_ok=True)
            mask.write_bytes(STAND_IN)
            with self._turn, contextlib.suppress(OSError):
                if self._inotify and can_open:
                    self._secret_of[self._inotify.watch(str(mask), inotify.OPEN)] = secret
            mask.chmod(0o600 * can_open)
        return str(mask)

    def opened_since(self, moment: float, now: float = 0) -> list[str]:
        """Opens carry no time, so those not yet read are put down to `now`."""
        with self._turn:
            for event in self._inotify.drain() if self._inotify else ():
                if not event.mask & inotify.IS_FOLDER and (secret := self._secret_of.get(event.watch)):
                    self._opened[secret] = now or time.monotonic()
            return [secret for secret, when in self._opened.items() if when > moment]

    def close(self) -> None:
        with self._turn:
            if self._inotify:
                self._inotify.close()
            self._inotify = None
