"""/debug-config: every setting, and the layer that decided it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from byway.runtime import paths, wire
from byway.runtime.commands.invocation import Invocation
from byway.runtime.config import layers, secrets
from byway.runtime.config.layers import Table
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

Key = tuple[str, ...]
SECRET_TABLES = ("env", "headers")  # Any of their values may be a secret, whatever its name.
SECRET_KEY = re.compile(r"(?i)(key|token|secret|password|credentials?|auth(orization)?)\Z")
URL_SECRETS = re.compile(r"(?<=://)[^/@\s]+(?=@)|(?<==)[^&\s]+")
WIDEST_COLUMN = 44


def show(call: Invocation) -> Done:
    config = call.config
    sources = {key: name for name, table in config.layers.items() for key, _ in _leaves(table)}
    everything, in_use, rows = call.argument.lower() == "all", _providers_in_use(call), []
    for key, value in _leaves(msgspec.to_builtins(config.settings)):
        source = sources.get(key, "defaults")
        if everything or key[0] != "providers" or (key in sources and key[1] in in_use):
            shown = wire.dumps(_without_secrets(key, value, config)).decode()
            rows.append((f"{'.'.join(key)} = {shown}", _layer_name(source)))
    width = min(max(len(setting) for setting, _ in rows), WIDEST_COLUMN)
    order = " < ".join(map(_layer_name, config.layers))
    lines = [say("config.layers", order=order)]
    if (own := paths.config_file(config.env)) not in config.layers:
        lines.append(say("config.no_user_file", path=own))
    lines += ["", *(f"{setting:<{width}}  # {source}" for setting, source in rows)]
    lines += [] if everything else ["", say("config.more_providers")]
    action = "pager" if call.in_terminal else ""
    warnings = config.warnings if call.in_terminal else ()  # A script has just been given them.
    return Done("\n".join(lines), warnings=warnings, action=action)


def _providers_in_use(call: Invocation) -> set[str]:
    _, *own = call.config.layers.values()
    models = (call.status.model, call.config.settings.model, call.config.settings.submodel)
    configured = {name for table in own for name in table.get("providers", ())}
    return configured | {model.partition("/")[0] for model in models}


def _layer_name(name: str) -> str:
    return say(f"config.layer_{name}") if name in ("defaults", "session", "flags") else name


def _leaves(table: Table, path: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def _without_secrets(key: Key, value: Any, config: layers.Config) -> Any:
    inner = key[2:]  # What follows the name of a provider or a server.
    in_secret_table = len(inner) > 1 and inner[0].endswith(SECRET_TABLES)
    if in_secret_table or (inner and SECRET_KEY.search(inner[-1])):
        return secrets.HIDDEN
    if isinstance(value, list | tuple):
        # In a command line, a secret follows the option that names it.
        return [
            secrets.HIDDEN
            if str(before).startswith("-") and SECRET_KEY.search(str(before))
            else _without_secrets((), each, config)
            for before, each in zip(("", *value), value, strict=False)
        ]
    if not isinstance(value, str):
        return value
    text = URL_SECRETS.sub(secrets.HIDDEN, value) if "://" in value else value
    return secrets.blank_out(text, config)
