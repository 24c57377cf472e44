"""Tells the owner that a challenge waits, when there is a desktop to tell."""

import contextlib
import html
import os
import shutil
import subprocess
from collections.abc import Mapping

from cord.display import visible
from sentineld.network.relay import in_background

_DESKTOP = ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY")


def notify(title: str, body: str, env: Mapping[str, str]) -> None:
    desktop = {name: value for name in _DESKTOP if (value := os.environ.get(name) or env.get(name))}
    # Never from PATH, which may hold a folder that gated commands can write.
    program = shutil.which("notify-send", path="/usr/bin:/usr/local/bin:/run/current-system/sw/bin")
    if desktop and program:
        in_background(_send, [program, "--app-name=Sentinel", "--", title, html.escape(visible(body))], desktop)


def _send(command: list[str], env: dict[str, str]) -> None:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command, env=env, capture_output=True, timeout=10)
