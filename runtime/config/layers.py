"""Reading the configuration. It is read for every turn, so a change needs no restart."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any

import msgspec

from byway.runtime import i18n, paths, shipped, workspace
from byway.runtime.config import spelling, trust
from byway.runtime.config.schema import Settings
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.wire import Value

Table = Mapping[str, Any]
MAX_MIB = 1
UNNAMED_ENTRY = r"`(\w+)\[\.\.\.\]"  # How msgspec points at one provider or server.


class Config(Value, frozen=True):
    """The settings in force, for one frontend's environment in one folder."""

    settings: Settings
    layers: dict[str, Table]  # By name or path, weakest first.
    cwd: str
    env: paths.Env
    warnings: tuple[str, ...]

    @property
    def chosen_locale(self) -> i18n.Locale | None:
        """Return the language if a setting names it, rather than the environment."""
        named = any("locale" in layer for name, layer in self.layers.items() if name != "defaults")
        return self.settings.locale if named else None


def load(
    env: paths.Env, cwd: str, chosen: Table | None = None, flags: Table | None = None
) -> Config:
    """Merge the layers. Raises Misuse, naming the file and the key that is wrong."""
    defaults = {**shipped.table("defaults"), "providers": shipped.table("providers")["providers"]}
    layers: dict[str, Table] = {"defaults": defaults | {"locale": i18n.locale_of(env)}}
    if content := read_bytes(paths.config_file(env)):
        layers[paths.config_file(env)] = _parse(paths.config_file(env), content)
    warnings = []
    project = os.path.join(workspace.root(cwd), ".byway", "config.toml")
    if content := read_bytes(project):
        if trust.is_accepted(project, content):
            layers[project] = _parse(project, content)
        else:
            warnings.append(say("config.untrusted", path=project))
    layers |= {"session": chosen or {}, "flags": flags or {}}
    return Config(_validate(layers), layers, cwd, env, tuple(warnings))


def read_bytes(path: str) -> bytes:
    """Return a configuration file, or nothing if there is none.

    One that is too large is cut just past the limit. It is not refused here, because the model can
    plant a project's file, and that must not stop the session.
    """
    if not os.path.isfile(path):  # Opening a planted FIFO would never return.
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_MIB << 20) + 1)
    except OSError as error:
        raise Misuse(say("config.invalid", source=path, error=error.strerror)) from None


def check_size(path: str, content: bytes) -> None:
    if len(content) > MAX_MIB << 20:
        raise Misuse(say("config.invalid", source=path, error=say("config.too_large", mib=MAX_MIB)))


@lru_cache(maxsize=8)
def _parse(path: str, content: bytes) -> Table:
    check_size(path, content)
    try:
        table: Table = spelling.corrected(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise Misuse(say("config.invalid", source=path, error=say("config.not_utf8"))) from None
    except (ValueError, RecursionError) as error:
        raise Misuse(say("config.invalid", source=path, error=error)) from None
    return table


def _merge(weaker: Table, stronger: Table) -> Table:
    merged = dict(weaker)
    for key, value in stronger.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged


def _validate(layers: dict[str, Table]) -> Settings:
    merged = reduce(_merge, layers.values())
    try:
        return msgspec.convert(merged, Settings)
    except msgspec.ValidationError as error:
        *weaker, source = layers
        _validate({name: layers[name] for name in weaker})  # Blame the first layer at fault.
        reason = str(error).replace("`$.", "`")
        if found := re.search(UNNAMED_ENTRY, reason):
            reason = reason.replace("[...]", f".{_entry_at_fault(merged, found[1])}", 1)
        raise Misuse(say("config.invalid", source=source, error=reason)) from None


def _entry_at_fault(merged: Table, table: str) -> str:
    for name, entry in merged[table].items():
        try:
            msgspec.convert({name: entry}, Settings.__annotations__[table])
        except msgspec.ValidationError:
            return str(name)
    return "*"
