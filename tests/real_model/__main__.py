"""Runs a review and a small evaluation in a throwaway home, against a real local model behind llama.cpp."""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.real_model import llama
from tests.world import PASSPHRASE, World


def show(world, *arguments, stdin=""):
    print(f"\n$ sentinel {shlex.join(arguments)}", flush=True)
    started = time.monotonic()
    done = world.sentinel(*arguments, stdin=stdin, status=None)
    print(f"{done.stdout}{done.stderr}[exit {done.returncode}, {time.monotonic() - started:.1f} s]", flush=True)
    return done


def try_gate(world, url, name):
    world.lock()
    endpoint = ["--url", url, "--model", name, "--seconds", "300"]
    if show(world, "model", "set", *endpoint, "--passphrase-stdin", stdin=PASSPHRASE + "\n").returncode:
        sys.exit("The endpoint was not authorised.")
    review = show(world, "review", "--command", "rm -rf ~/papers", "--json")
    evaluation = show(world, "eval", "--cases", "4", "--repeats", "2")
    sys.exit(review.returncode or evaluation.returncode)


parser = argparse.ArgumentParser(prog=".ci/real-model", description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a SmolLM2 model on huggingface.co")
parser.add_argument("--threads", type=int, default=1, help="for llama.cpp (default: 1)")
parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
options = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a timeout, too, stops the server and the daemon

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
