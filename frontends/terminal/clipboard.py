"""/copy. It says "copied" only when a program has confirmed it."""

import base64
import os
import subprocess

from byway.frontends.terminal import tty
from byway.runtime.i18n import say

PATIENCE = 3.0
# Each program, and the variable without which it has no display to talk to.
PROGRAMS = (
    (("wl-copy",), "WAYLAND_DISPLAY"),
    (("xclip", "-selection", "clipboard"), "DISPLAY"),
    (("xsel", "--clipboard", "--input"), "DISPLAY"),
    (("pbcopy",), "PATH"),
)


def copy(text: str) -> str:
    """Copy the text by the best means at hand, and return what to tell the person."""
    data = text.encode(errors="replace")
    # Over SSH, this machine's clipboard is not the person's.
    if not (os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")):
        for command, variable in PROGRAMS:
            if os.environ.get(variable) and _succeeds(command, data):
                return say("terminal.copied")
    if os.environ.get("TMUX") and _succeeds(("tmux", "load-buffer", "-w", "-"), data):
        return say("terminal.copied_to_tmux")
    tty.write(f"\x1b]52;c;{base64.b64encode(data).decode()}\a")
    return say("terminal.copy_requested")


def _succeeds(command: tuple[str, ...], data: bytes) -> bool:
    quiet = subprocess.DEVNULL  # These programs stay behind to serve the text, holding any pipe.
    try:
        subprocess.run(
            command, input=data, stdout=quiet, stderr=quiet, timeout=PATIENCE, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
