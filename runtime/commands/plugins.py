"""/plugins."""

import json
import os

import msgspec

from byway.runtime import plugins, skills, workspace
from byway.runtime.commands import added, words
from byway.runtime.commands.invocation import Invocation
from byway.runtime.commands.survey import survey
from byway.runtime.config import layers, trust
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import servers
from byway.runtime.plugins import install
from byway.runtime.protocol.replies import Done


def run(call: Invocation) -> Done:
    verb, rest = words.verb_of(call.argument)
    if verb in ("", "list") and not rest:
        listed = "\n".join(_summary(call, name) for name in plugins.installed())
        return Done(f"{listed or say('plugin.none')}\n\n{say('plugin.usage')}")
    if verb not in ("install", "remove", "accept") or not rest:
        raise Misuse(say("plugin.usage"))
    if verb == "install":
        return _install(call, rest.strip("\"'"))
    name = words.pick(rest, plugins.installed(), "plugin.unknown")
    if verb == "accept":
        return _accept(call, name)
    running = _Servers(name).running()
    install.remove(name)
    _end_servers(call, running)
    return Done(say("plugin.removed", name=name))


class _Servers:
    """A plugin's .mcp.json as it is at this moment."""

    def __init__(self, plugin: str) -> None:
        self.path = os.path.join(plugins.folder(), plugin, servers.FILE)
        self.content = layers.read_bytes(self.path)
        self.accepted = trust.is_accepted(self.path, self.content)

    def entries(self) -> dict[str, servers.Entry]:
        return servers.entries_of(self.path, self.content) if self.content.strip() else {}

    def running(self) -> tuple[str, ...]:
        return tuple(self.entries()) if self.accepted else ()

    def shown(self) -> str:
        """Spell out all that decides what runs. As JSON, no character can hide another."""
        blank = msgspec.to_builtins(servers.Spec())
        lines = []
        for name, entry in self.entries().items():
            given = msgspec.to_builtins(entry.spec).items()
            lines.append(f"  {name}: {json.dumps({k: v for k, v in given if v != blank[k]})}")
        return "\n".join(lines)


def _summary(call: Invocation, name: str) -> str:
    shelf, own = os.path.join(plugins.folder(), name, "skills"), _Servers(name)
    commands = added.commands(call.config).items()
    parts = {
        "skills": [os.path.basename(os.path.dirname(path)) for path in skills.files_in(shelf)],
        "commands": [f"/{word}" for word, command in commands if command.plugin == name],
        "servers" if own.accepted else "held_servers": list(own.entries()),
    }
    held = [say(f"plugin.{key}", names=", ".join(names)) for key, names in parts.items() if names]
    return " · ".join((name, *held))


def _install(call: Invocation, source: str) -> Done:
    running = {name: _Servers(name).running() for name in plugins.installed()}
    name, left_out = install.install(source, call.config)
    _end_servers(call, running.get(name, ()))
    text = say("plugin.installed", summary=_summary(call, name))
    if shown := _Servers(name).shown():
        text += f"\n{say('plugin.wants', name=name, servers=shown)}"
        text += f"\n{say('plugin.how_to_accept', name=name)}"
    warnings = (say("plugin.left_out", files=workspace.some(list(left_out))),) if left_out else ()
    return Done(text, warnings=warnings)


def _end_servers(call: Invocation, names: tuple[str, ...]) -> None:
    if names:
        survey(call, call.config, names)


def _accept(call: Invocation, name: str) -> Done:
    own = _Servers(name)
    if not (shown := own.shown()):
        raise Refusal(say("plugin.no_servers", name=name))
    wants = say("plugin.wants", name=name, servers=shown)
    if call.can_ask:
        return Done(confirm=f"{wants}\n{say('plugin.allow')}")
    trust.accept(own.path, own.content)
    accepted = say("plugin.accepted", name=name)
    return Done(accepted if call.request.confirmed else f"{wants}\n{accepted}")
