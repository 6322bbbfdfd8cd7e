"""Plugins: folders that hold any of skills/, commands/ and .mcp.json."""

import os

from byway.runtime import paths


def folder() -> str:
    return os.path.join(paths.data_dir(), "plugins")


def installed() -> dict[str, str]:
    """Return each plugin's folder, by name."""
    root = folder()
    names = sorted(os.listdir(root)) if os.path.isdir(root) else []
    return {name: os.path.join(root, name) for name in names if not name.startswith(".")}
