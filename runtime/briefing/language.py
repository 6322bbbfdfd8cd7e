"""The briefing's section on the person's language. English adds nothing."""

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion

LANGUAGES: dict[str, str] = shipped.table("prompts/languages")


def section(occasion: Occasion) -> str:
    return LANGUAGES[occasion.config.settings.locale]
