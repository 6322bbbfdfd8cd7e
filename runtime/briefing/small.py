"""The short briefing of a small embedded model."""

import heapq
import os
import re
from collections.abc import Iterable

from msgspec.structs import replace

from byway.runtime import shipped
from byway.runtime.briefing import instructions
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.conversation.values import Prefix, Tool

MAX_NAME_LENGTH = 40
MAX_WORDS = 1000
_PATH_LIKE = re.compile(r"[\w./+-]+")


def prefix_for(occasion: Occasion, tools: Iterable[Tool]) -> Prefix:
    recipe = shipped.table("briefing")["small"]
    kind = f"small_{occasion.kind}"  # A change of kind replaces the prefix, as /model must.
    # The list is made once: each change to a section would be appended to the conversation.
    earlier = occasion.earlier if occasion.earlier.kind == kind else Prefix()
    sections = {
        "role": earlier.sections.get("role") or _role(occasion, recipe["max_files"]),
        "instructions": instructions.section(occasion)[: recipe["max_instruction_characters"]],
    }
    if occasion.kind != "side":
        described = recipe["tools"]
    else:
        described = recipe["side_tools"] if earlier.tools or _names_a_file(occasion) else {}
    by_name = {tool.name: tool for tool in tools}
    offered = (_plain(by_name[n], text) for n, text in described.items() if n in by_name)
    return Prefix(kind, sections, tuple(offered))


def _role(occasion: Occasion, max_files: int) -> str:
    role = shipped.prompt("small_side" if occasion.kind == "side" else "small_main")
    names = heapq.nsmallest(max_files, filter(_is_worth_listing, os.listdir(occasion.setup.cwd)))
    return f"{role}\n{shipped.prompt('small_files', names=', '.join(names))}" if names else role


def _names_a_file(occasion: Occasion) -> bool:
    words = (word.rstrip(".") for word in _PATH_LIKE.findall(occasion.request)[:MAX_WORDS])
    return any(os.path.isfile(os.path.join(occasion.setup.cwd, word)) for word in words)


def _is_worth_listing(name: str) -> bool:
    return not name.startswith(".") and name.isprintable() and len(name) <= MAX_NAME_LENGTH


def _plain(tool: Tool, description: str) -> Tool:
    required = tool.parameters["required"]
    properties = {name: {"type": tool.parameters["properties"][name]["type"]} for name in required}
    parameters = {"type": "object", "properties": properties, "required": required}
    return replace(tool, description=description, parameters=parameters)
