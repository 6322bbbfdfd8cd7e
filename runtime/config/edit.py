"""Changing the person's configuration file, with their comments and layout kept."""

import os
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from byway.runtime import paths
from byway.runtime.config import layers
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say


def save(env: paths.Env, keys: tuple[str, ...], value: Any) -> None:
    """Set the value at a path of keys. None removes it."""
    path = os.path.realpath(layers.user_file(env))  # It may be a link into a dotfiles repository.
    try:
        document = tomlkit.parse(layers.read_bytes(path).decode("utf-8-sig"))
    except (UnicodeDecodeError, TOMLKitError) as error:
        raise Misuse(say("config.invalid", source=path, error=error)) from None
    table: Any = document
    for key in keys[:-1]:
        table = table.setdefault(key, tomlkit.table(is_super_table=True))
    if value is None:
        table.pop(keys[-1], None)
    else:
        table[keys[-1]] = value
    try:
        paths.write_private(path, tomlkit.dumps(document).encode())
    except OSError as error:
        raise Refusal(say("config.unwritable", path=path, error=error.strerror)) from None
