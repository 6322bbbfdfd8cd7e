"""The briefing's section on personality."""

from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    return ""
