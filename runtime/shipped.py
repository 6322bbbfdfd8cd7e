"""The data that ships in configs/."""

import os
from functools import cache
from typing import Any

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "configs")


@cache
def text(name: str) -> str:
    with open(os.path.join(FOLDER, name), encoding="utf-8") as file:
        return file.read()


@cache
def table(name: str) -> dict[str, Any]:
    """Return a TOML file. Every caller shares the result, so none may change it."""
    import tomllib  # A frontend that has nothing to say never pays for it.

    return tomllib.loads(text(f"{name}.toml"))


def prompt(name: str, /, **values: object) -> str:
    """Return words meant for a model, from configs/prompts/NAME.md."""
    return text(f"prompts/{name}.md").strip().format_map(values)
