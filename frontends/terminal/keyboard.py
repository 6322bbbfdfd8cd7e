"""Bytes from the terminal become named keys and pastes."""

import codecs
import re
from typing import NamedTuple

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from byway.frontends.terminal.tty import LONG_BURST
from byway.frontends.text import printable

PASTE, WHEEL_UP, WHEEL_DOWN = "paste", "wheel up", "wheel down"
NAMES = {"c-m": "enter", "c-i": "tab", "c-h": "backspace", "c-@": "ctrl+space", "escape": "esc"}
WHEEL = {"\x1b[<64": WHEEL_UP, "\x1b[<65": WHEEL_DOWN}
SHIFT, ALT, CTRL = 1, 2, 4

_CONTROL_KEY = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SEQUENCE = re.compile(r"\x1b\[(?!\[)[0-?]*[ -/]*[@-~]")
# Byway asks for neither extended keyboard protocol, but another program may have left one on.
# The first gives the key on a Latin layout last: Ctrl+C on a Russian one is ESC [1089::99;5u.
_KITTY = re.compile(r"\x1b\[(\d{1,7})(?::\d*(?::(\d{1,7}))?)?(?:;(\d{1,3}))?u")
_XTERM = re.compile(r"\x1b\[27;(\d{1,3});(\d{1,7})~")


class Key(NamedTuple):
    """A key, named as in the configuration. `presses` are what the line editor takes."""

    name: str
    presses: tuple[KeyPress, ...] = ()
    text: str = ""  # Of a paste.


class Keyboard:
    """Keeps what a burst leaves unfinished: half a character, or half a bracketed paste."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._presses: list[KeyPress] = []
        self._parser = Vt100Parser(self._presses.append)
        self._in_brackets = False

    def keys(self, burst: bytes) -> list[Key]:
        text = self._decoder.decode(burst)
        if not self._in_brackets and _is_unbracketed_paste(text):
            return [_paste(text)]
        self._parser.feed_and_flush(_SEQUENCE.sub(self._plain_form, text))
        keys: list[Key] = []
        for press in self._presses:
            key = _named(press)
            if keys and keys[-1].name == "esc" and key.name not in ("esc", PASTE):
                key = Key(f"alt+{key.name}", keys.pop().presses + key.presses)
            keys.append(key)
        self._presses.clear()
        return keys

    def _plain_form(self, match: re.Match[str]) -> str:
        """Respell a sequence for the parser, which would type out any that it does not know."""
        sequence = match[0]
        if sequence in ("\x1b[200~", "\x1b[201~"):
            self._in_brackets = sequence == "\x1b[200~"
        if kitty := _KITTY.fullmatch(sequence):
            return _legacy(int(kitty[2] or kitty[1]), int(kitty[3] or 1) - 1)
        if xterm := _XTERM.fullmatch(sequence):
            return _legacy(int(xterm[2]), int(xterm[1]) - 1)
        known = sequence in ANSI_SEQUENCES or sequence == "\x1b[201~" or _wheel(sequence)
        return sequence if known else ""


def _wheel(sequence: str) -> str:
    return WHEEL.get(sequence.partition(";")[0], "")


def _legacy(code: int, modifiers: int) -> str:
    if code > 0x7F:
        return ""
    if code == ord("\r") and modifiers & (SHIFT | CTRL):
        return "\n"
    return "\x1b" * bool(modifiers & ALT) + chr(code & 0x1F if modifiers & CTRL else code)


def _is_unbracketed_paste(text: str) -> bool:
    if _CONTROL_KEY.search(text) or not text.strip():
        return False
    return len(text) > LONG_BURST or "\r" in text[:-1] or "\n" in text[:-1]


def _paste(text: str) -> Key:
    return Key(PASTE, text=printable(text.replace("\r\n", "\n").replace("\r", "\n")))


def _named(press: KeyPress) -> Key:
    if press.key == Keys.BracketedPaste:
        return _paste(press.data)
    if press.key == Keys.Vt100MouseEvent:
        return Key(_wheel(press.data))
    if not isinstance(press.key, Keys):
        return Key(press.key, (press,))
    name = press.key.value
    return Key(NAMES.get(name) or name.replace("c-", "ctrl+").replace("s-", "shift+"), (press,))
