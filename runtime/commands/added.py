"""Slash commands that plugins add. Each is a prompt, in the plugin's commands/NAME.md."""

import contextlib
import os
import re

from byway.runtime import guidance, plugins, shipped
from byway.runtime.config.layers import Config
from byway.runtime.wire import Value

MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 100
PLACEHOLDER = "$ARGUMENTS"


class AddedCommand(Value, frozen=True):
    """A prompt with a name."""

    description: str
    template: str
    plugin: str

    def prompt(self, argument: str) -> str:
        if PLACEHOLDER in self.template:
            return self.template.replace(PLACEHOLDER, argument)
        return f"{self.template}\n\n{argument}".strip()


def commands(config: Config) -> dict[str, AddedCommand]:
    """Return them by name. One whose name is taken is called PLUGIN:NAME."""
    found: dict[str, AddedCommand] = {}
    for plugin, folder in plugins.installed().items():
        for name, path in _files(os.path.join(folder, "commands")).items():
            with contextlib.suppress(guidance.Unreadable):
                document = guidance.read(path, config.env, MAX_BYTES)
                fields, body = guidance.split(document.text)
                description = fields.get("description") or body.partition("\n")[0].lstrip("# ")
                if body and not document.cut:
                    taken = name in found or name in shipped.table("commands")
                    command = AddedCommand(description[:MAX_DESCRIPTION], body, plugin)
                    found[f"{plugin}:{name}" if taken else name] = command
    return found


def _files(folder: str) -> dict[str, str]:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return {
        re.sub(r"[^\w-]+", "-", name[:-3]).lower(): os.path.join(folder, name)
        for name in names
        if name.lower().endswith(".md") and not name.startswith(".")
    }
