"""Reading a file's keys and choices as the person meant them, or saying which one is wrong."""

from typing import Any, Literal, get_args, get_origin

import msgspec

from byway.runtime import shipped
from byway.runtime.config.schema import Settings
from byway.runtime.i18n import say

# The settings whose choices are data in configs/, not a type.
LISTED_IN = {"mode": "prompts/modes", "personality": "prompts/personalities"}


class Misspelt(ValueError):
    """A key or a choice that does not exist. The text is for the person."""


def plain(word: str) -> str:
    """Return what is left of a key or a choice without letter case and the kind of its dashes."""
    return word.strip().lower().replace("-", "_")


def corrected(value: Any, kind: Any = Settings, key: str = "") -> Any:
    """Spell everything as the schema does. A value of the wrong type is left for validation."""
    if isinstance(value, str) and key in LISTED_IN:
        return _choice(value, tuple(shipped.table(LISTED_IN[key])), key)
    if isinstance(value, str) and get_origin(kind) is Literal:
        return _choice(value, get_args(kind), key)
    if isinstance(value, dict) and get_origin(kind) is dict:
        member = get_args(kind)[1]
        return {name: corrected(each, member, f"{key}.{name}") for name, each in value.items()}
    if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return _table(value, kind.__annotations__, f"{key}." if key else "")
    return value


def _choice(value: str, names: tuple[str, ...], key: str) -> str:
    for name in names:
        if plain(name) == plain(value):
            return name
    raise Misspelt(say("config.not_a_choice", key=key, value=value, names=", ".join(names)))


def _table(table: dict[str, Any], fields: dict[str, Any], path: str) -> dict[str, Any]:
    result = {}
    for written, value in table.items():
        name = plain(written)
        if name not in fields:
            unknown = say("config.unknown_key", key=path + written)
            raise Misspelt(f"{unknown} {_hint(name, fields)}".strip())
        if name in result:
            raise Misspelt(say("config.twice", key=path + name))
        result[name] = corrected(value, fields[name], path + name)
    return result


def _hint(name: str, fields: dict[str, Any]) -> str:
    import difflib  # Only a wrong file pays for it.

    if name in Settings.__struct_fields__:  # It was added at the end of the file.
        return say("config.belongs_on_top", key=name)
    close = difflib.get_close_matches(name, fields, n=2, cutoff=0.75)
    return say("config.did_you_mean", keys=", ".join(close)) if close else ""
