"""A prompt that echoes and keeps what is typed while the real interface is being imported."""

import os
import select
import threading

from byway.frontends.terminal import tty

PROMPT = "› "
BACKSPACES = ("\x7f", "\b")


class _Listener(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.bursts: list[bytes] = []
        self.stop_signal, self.stop_switch = os.pipe()

    def run(self) -> None:
        shown = ""
        while self.stop_signal not in select.select([tty.KEYBOARD, self.stop_signal], [], [])[0]:
            if not (burst := tty.read_burst()):
                return
            self.bursts.append(burst)
            if burst == b"\x03":
                _interrupt()
            for key in burst[: tty.LONG_BURST].decode(errors="ignore").partition("\x1b")[0]:
                shown = shown[:-1] if key in BACKSPACES else shown + key * key.isprintable()
            room = tty.size()[0] // 2 - len(PROMPT)  # Even wide characters stay on one row.
            tty.write(f"\r{PROMPT}{shown[-room:]}\x1b[K")


def _interrupt() -> None:
    """Let Ctrl+C end a start that hangs, as it would in a cooked terminal."""
    import signal

    os.kill(os.getpid(), signal.SIGINT)


_listener: _Listener | None = None


def begin() -> None:
    global _listener  # noqa: PLW0603
    if _listener is None and tty.is_present():
        tty.take()
        tty.write(f"\r{PROMPT}\x1b[K")
        _listener = _Listener()
        _listener.start()


def end() -> list[bytes]:
    """Take the prompt away, and return what was typed."""
    global _listener
    listener, _listener = _listener, None
    if listener is None:
        return []
    os.write(listener.stop_switch, b".")
    listener.join()
    os.close(listener.stop_switch)
    os.close(listener.stop_signal)
    tty.write("\r\x1b[K")
    return listener.bursts
