"""The owner's passphrase: hashed with Argon2id, and slow to guess."""

import secrets
import threading
import time
import unicodedata
from dataclasses import asdict, dataclass, replace

import argon2

from sentineld import paths, signed
from sentineld.errors import SentinelError
from sentineld.keys import SigningKey

_SHORTEST = 8
_FREE_GUESSES = 3
_LONGEST_WAIT = 300


class WrongPassphrase(SentinelError):
    pass


@dataclass(frozen=True)
class _Record:
    hash: str
    identity: str
    """Locks are bound to this. It outlives a change of passphrase, but not a reset."""
    given: float
    failures: int = 0
    failed: float = 0.0


class Passphrase:
    def __init__(self, key: SigningKey) -> None:
        self._key = key
        self._path = paths.state() / "passphrase.json"
        self._hasher = argon2.PasswordHasher()
        self._turn = threading.Lock()
        self._record: _Record | None = None
        self._altered = False
        try:
            if stored := signed.load(self._path, key, "passphrase"):
                self._record = _Record(**stored)
        except signed.Altered:
            self._altered = True

    @property
    def is_set(self) -> bool:
        return self._record is not None or self._altered

    @property
    def identity(self) -> str:
        return self._record.identity if self._record else ""

    @property
    def last_given(self) -> float:
        return self._record.given if self._record else 0.0

    def hashed(self, passphrase: str) -> str:
        if len(passphrase) < _SHORTEST:
            raise SentinelError(f"The passphrase needs at least {_SHORTEST} characters.")
        return self._hasher.hash(_encoded(passphrase))

    def set(self, hashed: str, keep_identity: bool) -> None:
        with self._turn:
            self._save(_Record(hashed, self.identity if keep_identity else secrets.token_hex(16), time.time()))
            self._altered = False

    def verify(self, passphrase: str) -> None:
        with self._turn:  # one guess at a time, however many connections there are
            if self._altered:
                raise SentinelError(f"{self._path} was altered. Start again with: sentinel passphrase reset")
            if not (record := self._record):
                raise SentinelError("No passphrase is set yet. Run: sentinel init")
            now = time.time()
            delay = min(2 ** min(record.failures - _FREE_GUESSES + 1, 20), _LONGEST_WAIT)
            if record.failures >= _FREE_GUESSES and 0 < (wait := record.failed + delay - now) <= delay:
                raise SentinelError(f"Too many wrong passphrases. Try again in {int(wait) + 1} s.")
            # Counted before it is checked, so that neither a crash nor a full disk gives a free guess.
            self._save(replace(record, failures=record.failures + 1, failed=now))
            try:
                self._hasher.verify(record.hash, _encoded(passphrase))
            except argon2.exceptions.VerificationError:
                raise WrongPassphrase("Wrong passphrase. If it is forgotten: sentinel passphrase reset") from None
            self._save(replace(record, given=now, failures=0))

    def _save(self, record: _Record) -> None:
        signed.save(self._path, self._key, "passphrase", asdict(record))
        self._record = record


def _encoded(passphrase: str) -> bytes:
    """An accented letter is the same however the keyboard composed it."""
    return unicodedata.normalize("NFKC", passphrase).encode(errors="surrogatepass")
