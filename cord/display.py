"""Makes untrusted text safe to show."""

# Printable by Unicode's rules, yet they draw nothing: fillers and variation selectors.
_BLANK = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0") | frozenset(
    map(chr, (*range(0xFE00, 0xFE0F), *range(0xE0100, 0xE01F0)))
)


def visible(text: str) -> str:
    """Spell out every character that could move the cursor, reorder text or hide."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(c if c.isprintable() and c not in _BLANK else ascii(c)[1:-1] for c in text)


def shorten(text: str, limit: int) -> str:
    """Cut from the middle, and say so: the end of a command matters as much as its start."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [{len(text) - limit:,} more characters] {text[-limit // 2 :]}"
