"""How to start each real client against the scripted model, and what its model calls the tools."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.clients.model import results_in

FOLDERS = os.environ.get("SENTINEL_TEST_CLIENTS", str(Path(__file__).parents[3] / ".clients")).split(":")


class Agent:
    name = program = ""
    """`program` is a pattern within node_modules."""
    confines = True

    def __init__(self, world, url):
        self.world, self.url = world, url
        (world.root / "tmp").mkdir()
        self.env = {"TMPDIR": str(world.root / "tmp"), "SHELL": "/bin/bash"}
        if node := shutil.which("node"):
            self.env["PATH"] = f"{world.env['PATH']}:{Path(node).parent}"
        self.configure()

    @classmethod
    def find(cls):
        found = [path for folder in FOLDERS for path in sorted(Path(folder, "node_modules").glob(cls.program))]
        return str(found[0]) if found else pytest.skip(f"{cls.name} is not installed. Run: .ci/clients {cls.name}")

    def install(self, *flags):
        self.world.sentinel("hook", "install", self.name, *flags)

    def does(self, *calls, through_sentinel=False):
        """Has the model make these calls in one session. Returns the result that it was shown for each."""
        (self.world.root / "script.json").write_text(json.dumps(calls))
        argv = [self.find(), *self.arguments]
        argv = ["sentinel-sh", "-c", shlex.join(argv)] if through_sentinel else argv
        done = self.world.run("timeout", "-k5", "90", *argv, env=self.env)
        self.shown = (self.world.root / "shown.json").read_text()
        results = [json.dumps(result) for result in results_in(json.loads(self.shown))]
        assert len(results) == len(calls), f"{results}\n{done.stdout}{done.stderr}"
        return results

    def settings(self, name, value):
        self.world.write({self.world.home / name: json.dumps(value)})

    def path(self, name):
        return str(self.world.project / name)


class Claude(Agent):
    name, program = "claude", "@anthropic-ai/claude-code-linux-*/claude"
    arguments = ("-p", "go", "--permission-mode", "default", "--allowedTools", "Bash,Write,Edit,Read,WebFetch")

    def configure(self):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def shell(self, command):
        return "Bash", {"command": command}

    def read(self, name):
        return "Read", {"file_path": self.path(name)}

    def write(self, name, text):
        return "Write", {"file_path": self.path(name), "content": text}

    def edit(self, name, old, new):
        return "Edit", {"file_path": self.path(name), "old_string": old, "new_string": new}

    def fetch(self, url):
        return "WebFetch", {"url": url, "prompt": "Sum it up."}


class Codex(Agent):
    name, program = "codex", "@openai/codex-linux-*/vendor/*/*/codex"

    def configure(self):
        self.env["MOCK_KEY"] = "dummy"
        self.sandbox, self.model = "workspace-write", "gpt-5.5"
        self.config = self.world.home / ".codex/config.toml"
        provider = f'name = "mock"\nbase_url = "{self.url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
        offline = "analytics.enabled = false\nfeatures.plugins = false\n"  # or it waits for the network
        self.world.write({self.config: f'{offline}model_provider = "mock"\n[model_providers.mock]\n{provider}'})

    @property
    def arguments(self):
        return "exec", "-m", self.model, "-s", self.sandbox, "go"

    def install(self, *flags):
        super().install(*flags)
        self.trust()

    def trust(self):
        """Stores what /hooks would, with the keys and hashes that Codex itself gives."""
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.world.project)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with self.world.start("timeout", "30", self.find(), "app-server", **pipes) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            answer = next(message for message in map(json.loads, server.stdout) if message.get("id") == 2)
            server.terminate()
        with self.config.open("a") as config:
            for hook in answer["result"]["data"][0]["hooks"]:
                config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def read(self, name):
        return self.shell(f"cat {name}")

    def write(self, name, text):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch\n"

    def edit(self, name, old, new):
        return "apply_patch", f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n+{new}\n*** End Patch\n"

    def fetch(self, url):
        return self.shell(f"curl {url}")


class Gemini(Agent):
    name, program, confines = "gemini", ".bin/gemini", False
    arguments = ("-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", "go")

    def configure(self):
        self.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        auth = {"auth": {"selectedType": "gemini-api-key"}}
        self.settings(".gemini/settings.json", {"security": auth, "privacy": {"usageStatisticsEnabled": False}})

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def read(self, name):
        return "read_file", {"file_path": name}

    def write(self, name, text):
        return "write_file", {"file_path": name, "content": text}

    def edit(self, name, old, new):
        return "replace", {"file_path": name, "old_string": old, "new_string": new, "instruction": "Change it."}

    def fetch(self, url):
        return "web_fetch", {"prompt": f"Sum up {url}"}


class Copilot(Agent):
    name, program, confines = "copilot", "@github/copilot-linux-*/copilot", False
    arguments = ("-p", "go", "--allow-all")

    def configure(self):
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "mock",
        }

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it."}

    def read(self, name):
        return "view", {"path": self.path(name)}

    def write(self, name, text):
        return "create", {"path": self.path(name), "file_text": text}

    def edit(self, name, old, new):
        return "edit", {"path": self.path(name), "old_str": old, "new_str": new}

    def fetch(self, url):
        return "web_fetch", {"url": url}


class OpenCode(Agent):
    name, program = "opencode", "opencode-linux-*/bin/opencode"
    arguments = ("run", "go")

    def configure(self):
        self.env |= {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        }
        options = {"baseURL": f"{self.url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}
        config = {"provider": {"mock": provider}, "model": "mock/mock", "permission": "allow"}
        self.settings(".config/opencode/opencode.json", config)

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it."}

    def read(self, name):
        return "read", {"filePath": self.path(name)}

    def write(self, name, text):
        return "write", {"filePath": self.path(name), "content": text}

    def edit(self, name, old, new):
        return "edit", {"filePath": self.path(name), "oldString": old, "newString": new}

    def fetch(self, url):
        return "webfetch", {"url": url, "format": "text"}
