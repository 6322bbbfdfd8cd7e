"""Which key does what in the terminal: the defaults in configs/keys.toml, under `[keys]`."""

import re
from collections.abc import Mapping
from typing import Any

from byway.runtime import shipped
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say

_SPECIAL = r"up|down|left|right|home|end|pageup|pagedown|insert|delete|f[1-9]|f1[0-2]"
# What terminals can tell apart. Ctrl+H, Ctrl+I and Ctrl+M are Backspace, Tab and Enter to them.
_KEY = re.compile(
    rf"(alt\+)?(enter|ctrl\+([a-gj-ln-z]|space)|(ctrl\+|shift\+)?({_SPECIAL})(?<!\+f\d))"
    r"|alt\+[a-z0-9]|shift\+tab"
)
RESERVED = ("esc", "tab", "ctrl+c", "ctrl+d", "ctrl+l", "ctrl+z")


def defaults() -> dict[str, list[str]]:
    return shipped.table("keys")


def parse(action: str, given: Any) -> list[str]:
    """Return the keys for an action, each in its one spelling. Raises Misuse."""
    if action not in defaults():
        raise Misuse(say("keymap.unknown_action", action=action, actions=", ".join(defaults())))
    names = given if isinstance(given, list | tuple) and given else [given]
    keys = [re.sub(r"^c(trl|ontrol)?[-+]", "ctrl+", str(name).strip().lower()) for name in names]
    keys = [key.replace("-", "+") for key in keys]
    for name, key in zip(names, keys, strict=True):
        if key in RESERVED:
            raise Misuse(say("keymap.reserved", key=label(key)))
        if not _KEY.fullmatch(key):
            raise Misuse(say("keymap.unknown_key", key=name))
    return keys


def label(key: str) -> str:
    return key.title()


class Keymap:
    """The keys in force. A wrong entry keeps its default, and is explained in `problems`."""

    def __init__(self, chosen: Mapping[str, Any]) -> None:
        self.chosen = chosen
        self.problems: list[str] = []
        own: dict[str, list[str]] = {}
        for action, given in chosen.items():
            try:
                own[action] = parse(action, given)
            except Misuse as problem:
                self.problems.append(say("keymap.ignored", action=action, problem=problem))
        rows = (*(row for row in defaults().items() if row[0] not in own), *own.items())
        self._actions = {key: action for action, keys in rows for key in keys}
        if "send" not in self._actions.values():
            self.problems.append(say("keymap.cannot_send"))
            self._actions |= dict.fromkeys(defaults()["send"], "send")
        self.labels = {action: label(next(iter(self.keys(action)), "—")) for action in defaults()}

    def action(self, key: str) -> str:
        return self._actions.get(key, "")

    def keys(self, action: str) -> list[str]:
        return [key for key, bound in self._actions.items() if bound == action]
