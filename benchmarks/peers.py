"""One small adapter per agent. To add an agent, add an entry to PEERS."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.scripted_model import MODEL

CONTEXT = 10_000_000  # Tokens: large enough that nobody compacts.


@dataclass(frozen=True)
class Peer:
    program: str
    # (model URL, project folder) -> contents of files, by path under HOME.
    config: Callable[[str, Path], dict[str, str]]
    headless: tuple[str, ...]  # Arguments; the prompt follows them.
    resume: tuple[str, ...]  # The same, continuing the project's last session.
    tui: tuple[str, ...] = ()
    tui_resume: tuple[str, ...] = ("--continue",)
    side: str | None = None  # The command that opens a side conversation.
    side_close: tuple[str, ...] = ("\x1b",)  # Keys that close it; the last is timed.
    env: dict[str, str] = field(default_factory=dict)


def codex_config(url: str, project: Path, sandbox: str) -> dict[str, str]:
    return {
        ".codex/config.toml": f"""
model = "{MODEL}"
model_provider = "local"
model_context_window = {CONTEXT}
approval_policy = "never"
sandbox_mode = "{sandbox}"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.local]
name = "local"
base_url = "{url}"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"""
    }


def opencode_config(url: str, _project: Path) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "none"},
        "models": {MODEL: {"limit": {"context": CONTEXT, "output": 100_000}}},
    }
    config = {
        "model": f"local/{MODEL}",
        "provider": {"local": provider},
        "permission": "allow",
        "autoupdate": False,
    }
    return {".config/opencode/opencode.json": json.dumps(config)}


def pi_config(url: str, _project: Path) -> dict[str, str]:
    provider = {
        "baseUrl": url,
        "api": "openai-completions",
        "apiKey": "none",
        "models": [{"id": MODEL, "contextWindow": CONTEXT}],
    }
    settings = {"defaultProvider": "local", "defaultModel": MODEL}
    return {
        ".pi/agent/models.json": json.dumps({"providers": {"local": provider}}),
        ".pi/agent/settings.json": json.dumps(settings),
    }


def vibe_config(url: str, project: Path) -> dict[str, str]:
    return {
        ".vibe/trusted_folders.toml": f'trusted = ["{project}"]\nuntrusted = []\n',
        ".vibe/config.toml": f"""
active_model = "{MODEL}"
enable_update_checks = false
enable_telemetry = false

[[providers]]
name = "local"
api_base = "{url}"

[[models]]
name = "{MODEL}"
alias = "{MODEL}"
provider = "local"
auto_compact_threshold = {CONTEXT}
""",
    }


def byway_config(url: str, _project: Path) -> dict[str, str]:
    return {
        ".config/byway/config.toml": f"""
model = "local/{MODEL}"

[providers.local]
api = "chat"
base_url = "{url}"
context_window = {CONTEXT}
"""
    }


CODEX = Peer(
    "codex",
    partial(codex_config, sandbox="workspace-write"),
    headless=("exec",),
    resume=("exec", "resume", "--last"),
    tui_resume=("resume", "--last", "--include-non-interactive"),
    side="/side",
    side_close=("\x03", "\x1b[C", "\r"),  # Ctrl+C, choose "Archive", confirm.
)
VIBE = Peer(
    "vibe",
    vibe_config,
    headless=("--agent", "auto-approve", "-p"),
    resume=("--agent", "auto-approve", "--continue", "-p"),
    tui=("--agent", "auto-approve"),
    tui_resume=("--agent", "auto-approve", "--continue"),
)

PEERS = {
    "byway": Peer(
        "byway",
        byway_config,
        headless=("exec",),
        resume=("exec", "--continue"),
        side="/side",
    ),
    "codex": CODEX,
    "codex-nosandbox": replace(CODEX, config=partial(codex_config, sandbox="danger-full-access")),
    "opencode": Peer(
        "opencode",
        opencode_config,
        headless=("run",),
        resume=("run", "--continue"),
        env={"OPENCODE_DISABLE_MODELS_FETCH": "1"},
    ),
    "pi": Peer(
        "pi",
        pi_config,
        headless=("-p",),
        resume=("--continue", "-p"),
        env={"PI_OFFLINE": "1"},
    ),
    "vibe": VIBE,
    "vibe2": replace(VIBE, program="vibe2"),  # An all-Python 2.x release.
}
