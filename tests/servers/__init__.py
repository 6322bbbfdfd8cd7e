"""MCP servers for tests to talk to."""

import json
import sys
from pathlib import Path


def command(script, *arguments):
    return [sys.executable, "-IS", str(Path(__file__).with_name(script)), *map(str, arguments)]


def table(name, words, more=""):
    """Return the configuration of a local server."""
    return (
        f"[mcp.{name}]\ncommand = {json.dumps(words[0])}\nargs = {json.dumps(words[1:])}\n{more}\n"
    )


def tiny(*arguments, name="tiny", more=""):
    return table(name, command("tiny.py", *arguments), more)


def offered(request):
    """Return the names of the MCP tools in a model request."""
    names = [tool["function"]["name"] for tool in request.json["tools"]]
    return [name for name in names if "__" in name]
