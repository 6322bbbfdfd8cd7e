"""/init."""

import os

from byway.runtime import guidance, shipped
from byway.runtime.briefing.instructions import SHARED_NAMES
from byway.runtime.commands.invocation import Invocation
from byway.runtime.protocol.replies import Done


def start(call: Invocation) -> Done:
    folder = call.config.cwd  # Not the repository's root, which the sandbox may not write.
    path = guidance.find(folder, SHARED_NAMES) or os.path.join(folder, SHARED_NAMES[0])
    return call.instruct(shipped.prompt("init", path=path, wishes=call.argument))
