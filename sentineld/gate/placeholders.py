"""Takes secrets and personal data out of what leaves. The same value always gets the same placeholder."""

import hmac
from collections.abc import Iterable

import re2

from cord.secrets import SecretValues

_PERSONAL = {
    "EMAIL": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "CARD": r"\b\d{4}[ -]\d{4}[ -]\d{4}[ -]\d{4}\b|\b(?:4\d|5[1-5])\d{14}\b",
    "ID": r"\b\d{3}-\d{2}-\d{4}\b|\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){4,7}\b",
    "PHONE": r"\+\d{1,3}(?:[ .-]?\(?\d{1,4}\)?){3,5}\d|\(\d{3}\) ?\d{3}-\d{4}|\b\d{3}-\d{3}-\d{4}\b",
    "ADDRESS": r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    "HOME": r"/(?:home|Users)/[\w.-]+",
}
_NOT_PERSONAL = ("127.0.0.1", "0.0.0.0")
_SHORTEST_LITERAL = 4


class Placeholders:
    def __init__(self, salt: bytes, secrets: SecretValues, home: str, literals: Iterable[tuple[str, str]]) -> None:
        """`literals` are kinds and values that are known to be private, such as the owner's name."""
        self._salt, self._secrets = salt, secrets
        self._literals = {value: kind for kind, value in literals if len(value) >= _SHORTEST_LITERAL} | {home: "HOME"}
        self._known = re2.compile("|".join(map(re2.escape, sorted(self._literals, key=len, reverse=True))))
        self._personal = re2.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PERSONAL.items()))

    def _mark(self, kind: str, value: str) -> str:
        # Keyed, so that a short value cannot be guessed from its placeholder.
        return f"<{kind}_{hmac.digest(self._salt, value.encode(), 'sha256').hex()[:6]}>"

    def hide(self, text: str) -> str:
        text = text.encode(errors="replace").decode()
        text = self._known.sub(lambda found: self._mark(self._literals[found.group()], found.group()), text)
        text = self._secrets.redact(text, lambda value: self._mark("SECRET", value.decode(errors="replace")).encode())
        hidden: str = self._personal.sub(
            lambda found: (
                found.group() if found.group() in _NOT_PERSONAL else self._mark(found.lastgroup, found.group())
            ),
            text,
        )
        return hidden
