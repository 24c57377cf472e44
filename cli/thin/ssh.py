"""Stands in for ssh when git runs in the sandbox: it hands its streams to the daemon (sentineld/network/git_ssh.py)."""

import os
import sys

from . import wire

try:
    daemon = wire.connect(start=False)
    request = [os.environ.get("SENTINEL_RUN", ""), os.environ.get("GIT_PROTOCOL", ""), *sys.argv[1:]]
    wire.ask(daemon, [b"ssh", *map(os.fsencode, request)])
    wire.give(daemon, [0, 1, 2])
    os.close(0)
    os.close(1)
    os._exit(int(wire.ask(daemon, [b"wait"])[1]))
except wire.Failure as failure:
    sys.exit(f"sentinel: {failure}")
