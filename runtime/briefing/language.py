"""The briefing's section on language."""

from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    return ""
