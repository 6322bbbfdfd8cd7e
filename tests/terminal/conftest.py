import subprocess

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


@pytest.fixture
def repository(byway):
    """Make the project a git repository that holds app.py."""
    (byway.project / "app.py").write_text("def add(a, b):\n    return a - b\n")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=byway.project, env=byway.env, check=True)
