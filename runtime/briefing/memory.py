"""The briefing's section on memory."""

from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    return ""
