"""Makes a granted path before the command does, which is tighter than opening the folder that it goes in."""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

# The command expects to make the folder itself, so its mkdir must not mind finding it.
_MKDIR = """#!/bin/sh
IFS=:
for argument; do
    for made in $SENTINEL_MADE; do
        if [ "$argument" -ef "$made" ]; then touch "$made"; set -- -p "$@"; fi
    done
done
exec {} "$@"
"""


def make(path: str, is_folder: bool) -> list[str]:
    """What it made, outermost first. Each has a time of 0, by which `remove_unused` knows it."""
    made: list[str] = []
    with contextlib.suppress(OSError):
        for folder in [*reversed(Path(path).parents), *[Path(path)] * is_folder]:
            if not os.path.lexists(folder):
                folder.mkdir()
                made.append(str(folder))
                folder.chmod(0o755)
        if not is_folder:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            made.append(path)
            os.chmod(path, 0o644)
    for each in made:
        os.utime(each, (0, 0))
    return made


def remove_unused(made: list[str]) -> None:
    unused = [path for path in made if os.path.lexists(path) and not os.lstat(path).st_mtime]
    for path in reversed(unused):
        with contextlib.suppress(OSError):
            os.rmdir(path) if os.path.isdir(path) else os.unlink(path)


def variables(made: list[str], env: dict[str, str], programs: Path) -> dict[str, str]:
    if not (folders := list(filter(os.path.isdir, made))):
        return {}
    if not (mkdir := programs / "mkdir").exists():
        programs.mkdir(exist_ok=True)
        mkdir.write_text(_MKDIR.format(shlex.quote(shutil.which("mkdir", path=os.defpath) or "/bin/mkdir")))
        mkdir.chmod(0o700)
    return {"SENTINEL_MADE": ":".join(folders), "PATH": f"{programs}:{env.get('PATH', os.defpath)}"}
