"""The short briefing of a small embedded model."""

import heapq
import os
from collections.abc import Iterable

from msgspec.structs import replace

from byway.runtime import shipped
from byway.runtime.briefing import instructions
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.conversation.values import Prefix, Tool

MAX_NAME_LENGTH = 40


def prefix_for(occasion: Occasion, tools: Iterable[Tool]) -> Prefix:
    recipe = shipped.table("briefing")["small"]
    kind = f"small_{occasion.kind}"  # A change of kind replaces the prefix, as /model must.
    # The list is made once: each change to a section would be appended to the conversation.
    earlier = occasion.earlier.sections if occasion.earlier.kind == kind else {}
    sections = {
        "role": earlier.get("role") or _role(occasion, recipe["max_files"]),
        "instructions": instructions.section(occasion)[: recipe["max_instruction_characters"]],
    }
    by_name = {tool.name: tool for tool in tools}
    offered = (_plain(by_name[n], text) for n, text in recipe["tools"].items() if n in by_name)
    return Prefix(kind, sections, tuple(offered))


def _role(occasion: Occasion, max_files: int) -> str:
    role = shipped.prompt("small_side" if occasion.kind == "side" else "small_main")
    names = heapq.nsmallest(max_files, filter(_is_worth_listing, os.listdir(occasion.setup.cwd)))
    return f"{role}\n{shipped.prompt('small_files', names=', '.join(names))}" if names else role


def _is_worth_listing(name: str) -> bool:
    return not name.startswith(".") and name.isprintable() and len(name) <= MAX_NAME_LENGTH


def _plain(tool: Tool, description: str) -> Tool:
    required = tool.parameters["required"]
    properties = {name: {"type": tool.parameters["properties"][name]["type"]} for name in required}
    parameters = {"type": "object", "properties": properties, "required": required}
    return replace(tool, description=description, parameters=parameters)
