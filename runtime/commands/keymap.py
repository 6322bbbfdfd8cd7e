"""/keymap. Keys belong to the person rather than to a session, so they go to the person's file."""

from byway.runtime import keys
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import edit
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done

MODES = ("emacs", "vi")


def run(call: Invocation) -> Done:
    settings, env = call.config.settings, call.config.env
    match call.argument.lower().split():
        case []:
            choices = (
                Choice(mode, f"/keymap {mode}", say(f"keymap.{mode}"), mode == settings.keymap)
                for mode in MODES
            )
            return Done(_table(keys.Keymap(settings.keys)), choices=tuple(choices))
        case [mode] if mode in MODES:
            edit.save(env, ("keymap",), mode)
            return Done(say("keymap.mode_set", mode=mode))
        case ["reset"]:
            edit.save(env, ("keys",), None)
            return Done(say("keymap.reset"))
        case [action, *names] if names:
            chosen = keys.parse(action, names)
            _check_free(keys.Keymap(settings.keys), action, chosen)
            edit.save(env, ("keys", action), chosen)
            return Done(say("keymap.bound", action=action, keys=_labels(chosen)))
    raise Misuse(say("keymap.usage"))


def _check_free(keymap: keys.Keymap, action: str, chosen: list[str]) -> None:
    """Refuse to take another action's last key."""
    for key in chosen:
        other = keymap.action(key)
        if other not in ("", action) and set(keymap.keys(other)) <= set(chosen):
            raise Misuse(say("keymap.taken", key=keys.label(key), action=other))


def _labels(names: list[str]) -> str:
    return ", ".join(map(keys.label, names))


def _table(keymap: keys.Keymap) -> str:
    rows = [(action, _labels(keymap.keys(action))) for action in keys.defaults()]
    first, second = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{a:<{first}}  {bound:<{second}}  {say(f'keymap.{a}')}" for a, bound in rows]
    return "\n".join((*lines, "", say("keymap.usage")))
