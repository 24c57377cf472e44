"""Text that is only partly known.

A piece that cannot be known before the command runs is one marker character, which says where it came
from. Markers travel through variables, pipes and files by ordinary string operations, and that is all
the data-flow analysis there is. They are lone high surrogates, which no command or file name can hold.
"""

import re

UNKNOWN = "\ud800"
SECRET = "\ud801"
FETCHED = "\ud802"
ENDLESS = "\ud803"
MARKER = re.compile("[\ud800-\ud803]+")

_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{1,2})|u([\da-fA-F]{1,4})|U([\da-fA-F]{1,8})|([0-7]{1,3})|c(.)|(.))", re.S)
_NAMED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def known(text: str) -> bool:
    return text.isascii() or not MARKER.search(text)


def derived(*sources: str) -> str:
    """Unknown text made from `sources`, carrying their origins."""
    return UNKNOWN + "".join(mark for mark in (SECRET, FETCHED) if any(mark in source for source in sources))


def shown(text: str) -> str:
    return text if text.isascii() else MARKER.sub("…", text)


def unescape(text: str) -> str:
    """Backslash escapes, as in `$'…'` and printf."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        if digits or escape[4]:
            code = int(digits, 16) if digits else int(escape[4], 8) & 0xFF
            is_byte = not (escape[2] or escape[3])
            if is_byte and code > 0x7F:
                return chr(0xDC00 + code)
            return "\ufffd" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else chr(code)
        return chr(ord(escape[5]) & 0x1F) if escape[5] else _NAMED.get(escape[6], escape[0])

    if "\\" not in text:
        return text
    # Escaped bytes may spell one character together.
    return re.sub("[\udc80-\udcff]+", _decoded, _ESCAPE.sub(character, text))


def _decoded(raw: re.Match[str]) -> str:
    return raw[0].encode(errors="surrogateescape").decode(errors="surrogateescape")
