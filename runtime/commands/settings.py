"""/approvals and /locale, and what the commands that choose a setting share."""

from collections.abc import Iterable

from byway.runtime import i18n, paths
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.events import SettingsChanged
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done

POLICIES = ("on-request", "always", "never")
SANDBOXES = ("workspace-write", "read-only", "off")


def approvals(call: Invocation) -> Done:
    if not call.argument:
        return Done(
            choices=offer(call, "approvals", "approvals", POLICIES)
            + offer(call, "approvals", "sandbox", SANDBOXES)
        )
    words = [one_of(word, POLICIES + SANDBOXES) for word in call.argument.split()]
    values = {"approvals" if word in POLICIES else "sandbox": word for word in words}
    call.record(SettingsChanged(values))
    return chosen(call, values)


def locale(call: Invocation) -> Done:
    if not call.argument:
        return Done(choices=offer(call, "locale", "locale", i18n.LOCALES))
    name = one_of(call.argument, i18n.LOCALES)
    save(call, "locale", name)
    i18n.use(next(each for each in i18n.LOCALES if each == name))
    return Done(_describe("locale", name))


def offer(call: Invocation, command: str, setting: str, names: Iterable[str]) -> tuple[Choice, ...]:
    current = getattr(call.config.settings, setting)
    return tuple(
        Choice(name, f"/{command} {name}", say(f"mode.{setting}_{name}"), name == current)
        for name in names
    )


def one_of(word: str, names: Iterable[str]) -> str:
    if word.lower() not in names:
        raise Misuse(say("mode.unknown", word=word, names=", ".join(names)))
    return word.lower()


def save(call: Invocation, setting: str, value: str) -> None:
    """Choose a value for every session, and for this one even if its project says otherwise."""
    from byway.runtime.config import edit  # tomlkit is slow to import.

    edit.save(call.config.env, (setting,), value)
    weaker = ("defaults", paths.config_file(call.config.env))
    if any(setting in table for name, table in call.config.layers.items() if name not in weaker):
        call.record(SettingsChanged({setting: value}))


def chosen(call: Invocation, values: dict[str, str]) -> Done:
    """Say what now holds. A turn keeps the settings that it began with, so say that too."""
    text = "\n".join(_describe(setting, name) for setting, name in values.items())
    return Done(text, warnings=(say("mode.next_turn"),) if call.state.turn else ())


def _describe(setting: str, name: str) -> str:
    return f"{say(f'mode.{setting}')}: {name} · {say(f'mode.{setting}_{name}')}"
