"""The wrapper, a real build, and the proxy, on each back end."""

import os
import shutil
import socket
import sys
import threading

from tests.benchmarks.measure import report, seconds, side_by_side

PYTHON = [sys.executable, "-IS", "-c", "pass"]
GIGABYTE = 10**9


def serve_zeros(listener):
    while True:
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % GIGABYTE)
            for _ in range(1000):
                client.sendall(bytes(GIGABYTE // 1000))


def run(world, options):
    functions = "".join(
        f"int f{n}(int x) {{ int s = 0; while (x--) s += x * {n} % 7; return s; }}\n" for n in range(60)
    )
    world.write({f"c/{n}.c": functions for n in range(16)})
    world.write({"c/Makefile": "CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n"})
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve_zeros, args=(listener,), daemon=True).start()
    download = f"curl -sf -p --noproxy '' -o /dev/null http://localhost:{listener.getsockname()[1]}"
    codex = shutil.which("codex", path=options.peers or os.environ["PATH"])

    for backend in ("bubblewrap", "landlock"):
        world.write({world.config / "sandbox.toml": f'sandbox.backend = "{backend}"\n'})
        world.owner("policy", "accept")
        commands = {"ours": ["sentinel-sh", "-c", "/bin/true"], "python": PYTHON}
        times = side_by_side(world, commands | ({"codex": [codex, "sandbox", "/bin/true"]} if codex else {}), 100)
        report(f"{backend}: sentinel-sh -c /bin/true", times["ours"] * 1e3, "ms")
        report(f"{backend}: the same, against python -IS -c pass", times["ours"] / times["python"], "x", at_most=2.5)
        if codex:
            report(f"{backend}: the same, against codex sandbox", times["ours"] / times["codex"], "x", at_most=0.5)
        build = "make -sB -C c"
        times = side_by_side(world, {"ours": ["sentinel-sh", "-c", build], "bare": ["bash", "-c", build]}, 11)
        slower = 100 * (times["ours"] / times["bare"] - 1)
        report(f"{backend}: a {times['bare']:.1f} s C build, longer than bare by", slower, "%", at_most=3)
        report(f"{backend}: through the proxy", 1000 / seconds(lambda: world.sh(download)), "MB/s", at_least=200)
