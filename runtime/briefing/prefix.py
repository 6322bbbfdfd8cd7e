"""Putting the briefing together."""

from functools import cache
from importlib import import_module

import msgspec

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.conversation.values import Prefix, Tool
from byway.runtime.embedded.models import is_small


@cache
def built_in_tools() -> tuple[Tool, ...]:
    specs = shipped.table("tools").items()
    return tuple(msgspec.convert({"name": name, **spec}, Tool) for name, spec in specs)


def prefix_for(occasion: Occasion, mcp_tools: tuple[Tool, ...]) -> Prefix:
    recipe = shipped.table("briefing")[occasion.kind]
    tools = tuple(tool for tool in built_in_tools() if tool.name not in recipe["without_tools"])
    if is_small(occasion.setup.model):
        from byway.runtime.briefing import small  # Most people never need it.

        return small.prefix_for(occasion, tools)
    sections = {"role": shipped.prompt(occasion.kind)}
    for name in recipe["sections"]:
        sections[name] = import_module(f"byway.runtime.briefing.{name}").section(occasion)
    return Prefix(occasion.kind, sections, tools + mcp_tools)
