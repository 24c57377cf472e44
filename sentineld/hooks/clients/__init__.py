"""One small adapter for each client."""

from sentineld.hooks.clients import claude, codex, copilot, cursor, gemini, opencode

ADAPTERS = {module.ADAPTER.name: module.ADAPTER for module in (claude, codex, gemini, copilot, opencode, cursor)}
