"""The one error that users see."""


class SentinelError(Exception):
    """A failure whose message names the cause and the way out."""
