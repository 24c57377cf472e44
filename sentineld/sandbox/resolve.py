"""Resolves a path in one step. os.path.realpath takes one for each component, and a plan resolves many paths."""

import os


def resolved(path: str | os.PathLike[str]) -> str:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return os.path.realpath(path)
    try:
        found = os.readlink(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)
    return os.path.realpath(path) if found.endswith(" (deleted)") else found
