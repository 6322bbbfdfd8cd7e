"""Byway: a terminal coding agent on a runtime of actor processes.

The Python client is loaded on first use, because every one of Byway's processes imports this.
"""

__version__ = "0.1.0"
__all__ = ["Misuse", "Refusal", "Session", "Task", "Thread", "Unfinished", "sessions"]

TYPE_CHECKING = False  # Importing typing would delay the daemon's start.
if TYPE_CHECKING:
    from byway.frontends.api import Misuse, Refusal, Session, Task, Thread, Unfinished, sessions


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from byway.frontends import api

    return getattr(api, name)
