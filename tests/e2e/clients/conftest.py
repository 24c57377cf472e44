import os
import subprocess
import sys

import pytest

from tests.e2e.clients import agents, model


@pytest.fixture
def start(world):
    """Sets a client up in a locked world that has no network but its own loopback, where the model is."""
    is_root = os.geteuid() == 0
    unshare = ["unshare", "--net"] + ["--map-current-user", "--keep-caps"] * (not is_root)
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("a real client is run only in a network namespace, and none can be made here")
    with subprocess.Popen([*unshare, sys.executable, model.__file__, world.root], stdout=subprocess.PIPE) as server:

        def start(kind):
            kind.find()
            port = int(server.stdout.readline())
            world.as_user = ["nsenter", f"--target={server.pid}", "--net"]
            world.as_user += ["--user", "--preserve-credentials"] * (not is_root)
            world.lock("--host", "api.example.com")
            return kind(world, f"http://127.0.0.1:{port}")

        yield start
        world.as_user = []
        server.kill()


@pytest.fixture(params=[agents.Claude, agents.Codex, agents.Gemini, agents.Copilot, agents.OpenCode])
def agent(request, start):
    """Each client in turn, with the hook installed."""
    agent = start(request.param)
    agent.install()
    return agent
