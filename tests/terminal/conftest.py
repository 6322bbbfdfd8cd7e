import pytest

from tests.terminal.driver import READY, Terminal


@pytest.fixture
def terminal(byway):
    """Open a window that runs Byway: `terminal()`, `terminal("--continue", size=(40, 20))`."""
    opened = []

    def open_window(*arguments, wait=READY, **options):
        opened.append(Terminal(byway, *arguments, wait=None, **options))
        opened[-1].wait_for(wait)
        return opened[-1]

    yield open_window
    for window in opened:
        window.close()
