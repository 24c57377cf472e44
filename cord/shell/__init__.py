"""Reads a shell command as bash would, without running it."""
