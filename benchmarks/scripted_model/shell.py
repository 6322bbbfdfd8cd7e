"""Calling the shell tool of whichever agent is asking."""

import json
import re

from benchmarks.scripted_model.steps import Json

SHELL_TOOLS = ("exec_command", "shell_command", "shell", "bash", "run_shell_command")
TOOLS_KEY = re.compile(rb'"tools":\s*(?=\[)')  # Inside a string, quotes are escaped.


def find_shell_tool(body: bytes) -> Json | None:
    """Return the request's shell tool, parsing only its `tools` array."""
    for key in TOOLS_KEY.finditer(body):
        tools, _ = json.JSONDecoder().raw_decode(body[key.end() :].decode())
        for entry in tools:
            tool: Json = entry.get("function", entry)
            if tool.get("name", "").lower() in SHELL_TOOLS:
                return tool
    return None


def shell_call(tool: Json, command: str) -> Json:
    """Build a call of `tool`, with placeholders for other required arguments."""
    schema = tool.get("parameters") or tool["input_schema"]
    fields = schema["properties"]
    blank = {"string": "run it", "integer": 60_000, "number": 60_000, "boolean": False}
    arguments: Json = {
        name: blank.get(str(fields[name].get("type"))) for name in schema.get("required", ())
    }
    key = "cmd" if "cmd" in fields else "command"
    as_array = fields[key].get("type") == "array"
    arguments[key] = ["sh", "-c", command] if as_array else command
    return {"name": tool["name"], "arguments": json.dumps(arguments)}
