"""The briefing's section on mode."""

from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    return ""
