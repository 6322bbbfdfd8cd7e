"""Every setting, with its type. The default values are in configs/defaults.toml."""

from typing import Annotated, Any, Literal

import msgspec

from byway.runtime.i18n import Locale

Count = Annotated[int, msgspec.Meta(ge=0)]
ApiName = Literal["chat", "responses", "messages"]  # Each is a module in runtime/providers/.
Quirk = Literal[
    "alternating_roles",
    "always_reasoning",
    "cache_key",
    "claude_caching",
    "max_completion_tokens",
    "nested_effort",
    "no_cache_control",
    "no_images",
    "no_reasoning",
    "no_stream_options",
    "no_summaries",
    "no_user_after_tool",
    "short_ids",
    "short_replies",
    "thinking_budget",
    "thought_signatures",
]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the configuration. A misspelt key is an error, not a silent default."""


class Provider(Table, frozen=True):
    """A model server. docs/models.md explains each setting."""

    base_url: str
    api: ApiName = "chat"
    api_key_env: str = ""
    base_url_env: str = ""
    context_window: Count = 0
    max_output_tokens: Count = 0
    stall_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300.0
    effort: str = ""
    models: dict[str, Count] = {}  # With their windows. The first is the default.
    window_from: Literal["list", "entry", "ollama", "lmstudio", "nowhere"] = "list"
    quirks: tuple[Quirk, ...] = ()
    body: dict[str, Any] = {}


class Embedded(Table, frozen=True):
    """Models that Byway runs itself. docs/embedded-model.md explains each setting."""

    context_window: Annotated[int, msgspec.Meta(ge=2048, le=1 << 20)] = 16384
    idle_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300.0


class Side(Table, frozen=True):
    """The defaults for /side."""

    context: bool
    parallel: bool
    read_only: bool


class Memory(Table, frozen=True):
    """Long-term memory."""

    auto: bool
    include_sides: bool


class Settings(Table, frozen=True):
    """All layers, merged."""

    model: str
    submodel: str
    effort: str
    approvals: Literal["on-request", "always", "never"]
    sandbox: Literal["workspace-write", "read-only", "off"]
    network: bool
    writable_roots: tuple[str, ...]
    pass_env: tuple[str, ...]
    locale: Locale
    mode: str
    personality: str
    keymap: Literal["emacs", "vi"]
    keys: dict[str, Any]
    disabled_skills: tuple[str, ...]
    side: Side
    memory: Memory
    providers: dict[str, Provider]
    mcp: dict[str, dict[str, Any]]
    embedded: Embedded = Embedded()
