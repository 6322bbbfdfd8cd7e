"""Every setting, with its type. The default values are in configs/defaults.toml."""

from typing import Annotated, Any, Literal

import msgspec

from byway.runtime.i18n import Locale

Count = Annotated[int, msgspec.Meta(ge=0)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the configuration. A misspelt key is an error, not a silent default."""


class Provider(Table, frozen=True):
    """A model server."""

    base_url: str
    api: Literal["chat", "responses", "messages"] = "chat"
    api_key_env: str = ""
    context_window: Count = 0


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
