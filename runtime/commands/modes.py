"""/collab and /personality. Both choose from data in configs/prompts/."""

from byway.runtime.briefing.mode import MODES
from byway.runtime.briefing.personality import PERSONALITIES
from byway.runtime.commands import settings
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.events import SettingsChanged
from byway.runtime.protocol.replies import Done


def collab(call: Invocation) -> Done:
    if not call.argument:
        return Done(choices=settings.offer(call, "collab", "mode", MODES))
    return enter(call, settings.one_of(call.argument, MODES))


def enter(call: Invocation, mode: str) -> Done:
    call.record(SettingsChanged({"mode": mode}))
    return settings.chosen(call, {"mode": mode})


def personality(call: Invocation) -> Done:
    if not call.argument:
        return Done(choices=settings.offer(call, "personality", "personality", PERSONALITIES))
    name = settings.one_of(call.argument, PERSONALITIES)
    settings.save(call, "personality", name)
    return settings.chosen(call, {"personality": name})
