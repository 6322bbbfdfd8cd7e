"""The briefing's section on the tone of answers. The default adds nothing."""

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion

PERSONALITIES: dict[str, str] = shipped.table("prompts/personalities")


def section(occasion: Occasion) -> str:
    return PERSONALITIES[occasion.config.settings.personality]
