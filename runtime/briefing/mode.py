"""The briefing's section on how to work with the person. The default adds nothing."""

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion

MODES: dict[str, str] = shipped.table("prompts/modes")


def section(occasion: Occasion) -> str:
    return MODES[occasion.config.settings.mode]
