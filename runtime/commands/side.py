"""/side and /btw."""

import re

from byway.runtime.commands.invocation import Invocation, SideWish
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

OPTION = re.compile(r"--(no-)?([\w-]*)(?:\s+|\Z)")


def open_side(call: Invocation) -> Done:
    defaults = call.config.settings.side
    options = {name: getattr(defaults, name) for name in defaults.__struct_fields__}
    text = call.argument
    while match := OPTION.match(text):
        text = text[match.end() :]
        if not match[2]:
            break  # After a bare --, everything is text.
        if (name := match[2].replace("-", "_")) not in options:
            raise Misuse(say("side.unknown_option", option=match[0].strip()))
        options[name] = not match[1]
    prompt, warnings = call.message(text) if text else (None, ())
    call.side = SideWish(prompt=prompt, may_join=call.in_terminal and not text, **options)
    return Done(turn=prompt.id if prompt else "", warnings=warnings)
