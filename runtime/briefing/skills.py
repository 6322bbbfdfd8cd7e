"""The briefing's section on skills: only names, descriptions and paths. Bodies are read on use."""

from byway.runtime import shipped, skills
from byway.runtime.briefing.occasion import Occasion


def section(occasion: Occasion) -> str:
    found = skills.find(occasion.config).skills.values()
    lines = [f"- {s.name}: {s.description} ({s.path})" for s in found if s.enabled]
    return shipped.prompt("skills", skills="\n".join(lines)) if lines else ""
