"""Node.js programs that tests talk to. scripts/test installs them, from requirements/npm.txt."""

from pathlib import Path

import pytest

TOOLS = Path(__file__).parent.parent / ".tools"
NODE_PATH = str(TOOLS / "node/bin")


def node_program(name):
    """Return the command that runs a program, or skip the test."""
    node, script = Path(NODE_PATH, "node"), TOOLS / "node_modules/.bin" / name
    if not (node.exists() and script.exists()):
        pytest.skip(f"{name} is not installed: scripts/test does that, given Node.js 22 or conda")
    return [str(node), str(script)]
