"""Editing a draft in the person's own editor."""

import os
import signal
import subprocess
import tempfile

from byway.runtime.errors import Refusal
from byway.runtime.i18n import say


def edit(text: str) -> str:
    """Return the edited text. The terminal must have been released."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    ours = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is the editor's meanwhile.
    try:
        with tempfile.TemporaryDirectory(prefix="byway-draft-") as folder:
            path = os.path.join(folder, "draft.md")
            with open(path, "w", encoding="utf-8", errors="replace") as file:
                file.write(text)
            # As in git, the variable is a piece of shell, so it may hold options.
            if status := subprocess.call(["sh", "-c", f'{editor} "$1"', "sh", path]):
                raise Refusal(say("terminal.editor_failed", editor=editor, status=status))
            with open(path, encoding="utf-8-sig") as file:
                return file.read().removesuffix("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise Refusal(say("terminal.editor_unreadable", error=error)) from None
    finally:
        signal.signal(signal.SIGINT, ours)
