"""Runs a review and a small evaluation in a throwaway home, against a real local model behind llama.cpp."""

import argparse
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.real_model import llama
from tests.world import PASSPHRASE, World


def show(world, *arguments, stdin=""):
    """Returns the exit status. Not `world.run`, whose time limit is too short for an evaluation on a slow CPU."""
    print(f"\n$ sentinel {shlex.join(arguments)}", flush=True)
    started = time.monotonic()
    process = world.start("sentinel", *arguments, stdin=subprocess.PIPE)
    process.communicate(stdin)
    print(f"[exit {process.returncode}, {time.monotonic() - started:.1f} s]", flush=True)
    return process.returncode


def try_gate(world, url, name):
    world.lock()
    endpoint = ["--url", url, "--model", name, "--seconds", "300"]
    if show(world, "model", "set", *endpoint, "--passphrase-stdin", stdin=PASSPHRASE + "\n"):
        sys.exit("The endpoint was not authorised.")
    review = show(world, "review", "--command", "rm -rf ~/papers", "--json")
    evaluation = show(world, "eval", "--cases", "4", "--repeats", "2")
    if review or evaluation:
        sys.exit("A command failed.")
    # Poor scores are expected. But both commands also succeed when the model never answers, which proves nothing.
    replies = Counter(entry.get("reason") or "accepted" for entry in world.entries("model-reply"))
    print("\nThe model's replies, from the audit log:")
    for outcome, count in replies.most_common():
        print(f"{count:4} {outcome}")
    if not replies["accepted"]:
        sys.exit("The gate accepted no reply.")


parser = argparse.ArgumentParser(prog=".ci/real-model", description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a SmolLM2 model on huggingface.co")
parser.add_argument("--threads", type=int, default=1, help="for llama.cpp (default: 1)")
parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
options = parser.parse_args()
for number in (signal.SIGINT, signal.SIGTERM):  # exit by unwinding, which stops the server and the daemon
    signal.signal(number, lambda *_: sys.exit("Stopped."))

program = llama.install(options.cache)
model = llama.fetch(options.cache, options.model)
with (
    llama.serve(program, model, options.threads, log=options.cache / "server.log") as url,
    tempfile.TemporaryDirectory(dir="/var/tmp") as root,
):
    world = World(root)
    try:
        try_gate(world, url, options.model)
    finally:
        world.close()
