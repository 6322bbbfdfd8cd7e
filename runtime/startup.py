"""Ways to spend less time on starting."""

import contextlib
import gc
import sys
from _thread import RLock
from collections.abc import Iterator
from types import ModuleType

# Our libraries import these, for features that Byway seldom or never uses.
SELDOM_USED = ("calendar", "inspect", "ipaddress", "random", "textwrap", "tokenize")

_replacing = RLock()


class _StandIn(ModuleType):
    """A module that is imported on first use. With importlib's LazyLoader, `import` is a use."""

    def __getattr__(self, name: str) -> object:
        with _replacing:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        setattr(self, name, value := getattr(__import__(self.__name__), name))
        return value


def trim_imports() -> None:
    """Call it before importing any library. It takes about a tenth off a cold start."""
    for name in SELDOM_USED:
        sys.modules.setdefault(name, _StandIn(name))
    import_without("msgspec", optional="typing_extensions")


@contextlib.contextmanager
def without_collecting() -> Iterator[None]:
    """For work that makes many objects and no garbage, such as importing or reading a rollout."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next collection would go through them all.
        gc.enable()


def import_without(module: str, *, optional: str) -> None:
    """Import a module as if a slow one, which it can do without, were not installed."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            __import__(module)
        finally:
            del sys.modules[optional]
