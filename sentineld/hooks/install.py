"""Adds Sentinel to a client's settings, and takes it out again, leaving the rest as it was."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from sentineld.errors import SentinelError
from sentineld.hooks.adapter import Adapter, Json
from sentineld.hooks.clients import opencode
from sentineld.storage import write_private

_OURS = re.compile(r"/sentinel-(hook|claude-shell)\b")


def install(adapter: Adapter, file: Path, programs: Path, entries: Json) -> list[str]:
    """Returns the names of the settings that were left, because the user has their own value."""
    if adapter is opencode.ADAPTER:
        _write(file, opencode.plugin(programs))
        return []
    kept: list[str] = []
    _save(file, _merged(_without_ours(_load(file)), entries, kept))
    return kept


def uninstall(adapter: Adapter, file: Path) -> bool:
    if not is_installed(file):
        return False
    rest = {} if adapter is opencode.ADAPTER else _without_ours(_load(file))
    if rest.keys() - {"version"} or file.is_symlink():
        _save(file, rest)
    else:
        file.unlink()
        with contextlib.suppress(OSError):
            os.removedirs(file.parent)
    return True


def is_installed(file: Path) -> bool:
    return file.is_file() and bool(_OURS.search(file.read_text(errors="replace")))


def installed_hooks(file: Path) -> list[Json]:
    found, waiting = [], list[Any]([_load(file)])
    while waiting:
        item = waiting.pop(0)
        if is_our_hook(item):
            found.append(item)
        elif isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item
    return found


def installed_env(file: Path) -> dict[str, str]:
    return {name: str(value) for name, value in _load(file).get("env", {}).items()}


def is_our_hook(item: object) -> bool:
    return isinstance(item, dict) and any(_OURS.search(str(item.get(key))) for key in ("command", "bash", "url"))


def _without_ours(value: Any) -> Any:
    """Also drops each list and table that held nothing but ours."""
    if isinstance(value, list):
        pairs = ((item, _without_ours(item)) for item in value if not is_our_hook(item))
        return [new for old, new in pairs if not (isinstance(old, dict) and old.get("hooks") and "hooks" not in new)]
    if isinstance(value, dict):
        rest = {
            key: _without_ours(item) for key, item in value.items() if not (key.isupper() and _OURS.search(str(item)))
        }
        return {key: item for key, item in rest.items() if item or item == value[key]}
    return value


def _merged(settings: Json, entries: Json, kept: list[str]) -> Json:
    merged = dict(settings)
    for key, value in entries.items():
        present = merged.setdefault(key, type(value)() if isinstance(value, dict | list) else value)
        if type(present) is not type(value):
            raise SentinelError(f"The setting {key!r} does not have the form that the client documents. Mend it first.")
        if isinstance(value, dict):
            merged[key] = _merged(present, value, kept)
        elif isinstance(value, list):
            merged[key] = present + value
        elif present != value:
            kept.append(key)
    return merged


def _load(file: Path) -> Json:
    try:
        settings = json.loads(file.read_text("utf-8-sig").strip() or "{}") if file.exists() else {}
    except (ValueError, OSError) as error:
        raise SentinelError(
            f"{file} is not plain JSON ({error}), so it was left alone. Take out any comments."
        ) from None
    if not isinstance(settings, dict):
        raise SentinelError(f"{file} does not hold a JSON object, so it was left alone.")
    return settings


def _save(file: Path, settings: Json) -> None:
    before = file.read_bytes().decode("utf-8-sig") if file.exists() else "\n"
    indent = re.search(r"\n([ \t]+)\S", before)
    text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n" * before.endswith("\n")
    _write(file, text.replace("\n", "\r\n" if "\r\n" in before else "\n"))


def _write(file: Path, text: str) -> None:
    real = file.resolve()  # it may be a link into the user's dotfiles
    mode = real.stat().st_mode if real.exists() else 0o600
    try:
        write_private(real, text.encode())
        real.chmod(mode)
    except OSError as error:
        raise SentinelError(f"Cannot write {real}: {error.strerror}.") from error
