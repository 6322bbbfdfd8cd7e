"""Attaching the files that a message names with @."""

import os
import re

from byway.runtime.config.layers import Config
from byway.runtime.conversation.history import note
from byway.runtime.conversation.values import Image
from byway.runtime.i18n import say
from byway.runtime.wire import Value

MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')


class Expanded(Value, frozen=True):
    """A message with its files. The text is empty if there were none."""

    text: str = ""
    images: tuple[Image, ...] = ()
    warnings: tuple[str, ...] = ()


def expand(text: str, config: Config) -> Expanded:
    attached, warnings = [], []
    for name in dict.fromkeys(quoted or bare for quoted, bare in MENTION.findall(text)):
        path = os.path.join(config.cwd, name)
        if os.path.isfile(path):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                attached.append(note("attachment", path=name, text=file.read()))
        else:
            warnings.append(say("mention.missing", name=name))
    return Expanded("\n\n".join((text, *attached)) if attached else "", (), tuple(warnings))
