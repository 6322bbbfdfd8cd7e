"""Byway: a terminal coding agent on a runtime of actor processes."""

__version__ = "0.1.0"
__all__ = ["Misuse", "Refusal", "Session", "Task", "Thread", "Unfinished", "sessions"]


def __getattr__(name: str) -> object:
    """Load the Python client on first use, since every one of Byway's processes imports this."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("byway.frontends.api"), name)
