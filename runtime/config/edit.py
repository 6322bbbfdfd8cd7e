"""Changing the person's configuration file, with their comments and layout kept."""

import os
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from byway.runtime import paths
from byway.runtime.config import layers, spelling
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say


def save(env: paths.Env, keys: tuple[str, ...], value: Any) -> None:
    """Set the value at a path of keys. None removes it."""
    path = os.path.realpath(paths.config_file(env))  # It may be a link into a dotfiles repository.
    content = layers.read_bytes(path)
    layers.check_size(path, content)
    try:
        document = tomlkit.parse(content.decode("utf-8-sig"))
    except (UnicodeDecodeError, TOMLKitError) as error:
        raise Misuse(say("config.invalid", source=path, error=error)) from None
    table: Any = document
    for depth, key in enumerate(keys, 1):
        # The second key names a server or a provider, and such names keep their spelling.
        same = (each for each in table if depth != 2 and spelling.plain(each) == key)
        written = key if key in table else next(same, key)
        if depth < len(keys):
            table = table.setdefault(written, tomlkit.table(is_super_table=True))
        elif value is None:
            table.pop(written, None)
        else:
            table[written] = value
    text = tomlkit.dumps(document)
    if b"\r\n" in content:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    try:
        paths.write_private(path, text.encode())
    except OSError as error:
        raise Refusal(say("config.unwritable", path=path, error=error.strerror)) from None
