"""AGENTS.md."""

import os

from byway.runtime.briefing.occasion import Occasion
from byway.runtime.conversation.history import note


def section(occasion: Occasion) -> str:
    path = os.path.join(occasion.config.cwd, "AGENTS.md")
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return note("instructions", path=path, text=file.read())
