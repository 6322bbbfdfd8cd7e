"""The briefing's section on what earlier sessions have taught."""

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.memory import store


def section(occasion: Occasion) -> str:
    # A conversation keeps the memory that it began with: an update would only repeat its own past.
    if "memory" in occasion.earlier.sections:
        return occasion.earlier.sections["memory"]
    memory = store.bounded(store.read(occasion.config.cwd))
    return memory and shipped.prompt("memory", memory=memory)
