"""The terminal device. It is used before anything heavy has been imported."""

import contextlib
import os
import select
import termios
from typing import Any

KEYBOARD, DISPLAY = 0, 1
BURST_GAP = 0.02  # No person types this fast, and no paste is this slow.
ESCAPE_GAP = 0.005  # The rest of a key's sequence follows its Esc within this time.
LONG_BURST = 256
MIN_COLUMNS, MIN_ROWS = 12, 4

_cooked: list[Any] | None = None


def is_present() -> bool:
    return os.isatty(KEYBOARD) and os.isatty(DISPLAY) and os.environ.get("TERM") != "dumb"


def take() -> None:
    """Receive every key as it is pressed, and pastes in brackets."""
    global _cooked  # noqa: PLW0603
    mode = termios.tcgetattr(KEYBOARD)
    _cooked = _cooked or termios.tcgetattr(KEYBOARD)
    mode[0] &= ~(termios.IXON | termios.ICRNL | termios.INLCR | termios.IGNCR)
    mode[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
    termios.tcsetattr(KEYBOARD, termios.TCSANOW, mode)
    write("\x1b[?2004h")


def release() -> None:
    """Leave the terminal as it was found."""
    global _cooked
    cooked, _cooked = _cooked, None
    if cooked:
        write("\x1b[?2004l")
        with contextlib.suppress(termios.error):  # The window has been closed.
            termios.tcsetattr(KEYBOARD, termios.TCSANOW, cooked)


def size() -> tuple[int, int]:
    """Return columns and rows."""
    try:
        columns, rows = os.get_terminal_size(DISPLAY)
    except OSError:
        columns = rows = 0
    return max(columns or 80, MIN_COLUMNS), max(rows or 24, MIN_ROWS)


def write(text: str) -> None:
    data = memoryview(text.encode(errors="replace"))
    while data:
        try:
            data = data[os.write(DISPLAY, data) :]
        except BlockingIOError:  # Another program left the terminal non-blocking.
            select.select([], [DISPLAY], [])
        except OSError:
            return  # The window has been closed, which the next read reports.


def read_burst(*, hurried: bool = False) -> bytes:
    """Read one key, or all of a paste. Empty means that the terminal has gone.

    An Enter that comes with other text, or `hurried` on the heels of it, may be a line break in
    an unbracketed paste. Only then is it worth waiting to see whether more follows.
    """
    burst = bytearray()
    pasting = False
    with contextlib.suppress(OSError):
        while piece := os.read(KEYBOARD, 1 << 16):
            burst += piece
            has_break = b"\r" in piece or b"\n" in piece
            pasting |= len(burst) > LONG_BURST or (has_break and (hurried or len(burst) > 1))
            gap = BURST_GAP if pasting else ESCAPE_GAP if b"\x1b" in burst[-2:] else 0
            if not select.select([KEYBOARD], [], [], gap)[0]:
                break
    return bytes(burst)
