"""What the gate adds to a model call."""

import http.client
import statistics

from sentineld.client import Client
from tests.benchmarks.measure import report, seconds
from tests.e2e.model import scripted_model


def run(world, options):
    with scripted_model() as model, Client(world.connect()) as daemon:
        world.owner("model", "set", "--url", model.url, "--model", "scripted")
        bare = http.client.HTTPConnection(*model.server_address)

        def directly(body):
            bare.request("POST", "/v1/chat/completions", body)
            bare.getresponse().read()

        for size in (1_000, 30_000):
            request = {
                "cwd": str(world.project),
                "env": {},
                "kind": "diff",
                "label": "",
                "sources": [],
                "show_request": False,
            }
            request["subject"] = "+total = price * count  # rounded\n" * (size // 34)
            whole = [seconds(lambda request=request: daemon.call("review", **request)) for _ in range(40)]
            floor = statistics.median(seconds(lambda: directly(model.seen[-1][2].encode())) for _ in range(40))
            # A review's two calls share one interpreter, so each is charged half of their time.
            call = statistics.median(entry["latency_ms"] for entry in world.entries("review")[-40:]) / 2
            report(f"added to one call, with a diff of {size:,} bytes", call - floor * 1e3, "ms", at_most=5)
            report("the whole review, with its check of the log", statistics.median(whole) * 1e3, "ms")
