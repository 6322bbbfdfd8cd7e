"""The briefing's section on skills."""

from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    return ""
