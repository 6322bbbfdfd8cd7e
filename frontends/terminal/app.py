"""The event loop: keys and news come in, and a frame goes out. With nothing to do, it sleeps."""

import asyncio
import os
import selectors
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from byway.frontends.client import Client
from byway.frontends.terminal import early, foot, status, tty
from byway.frontends.terminal.controls import Controls
from byway.frontends.terminal.keyboard import Key, Keyboard
from byway.frontends.terminal.link import Link
from byway.frontends.terminal.requests import Requests
from byway.frontends.terminal.screen import Frame, Screen
from byway.frontends.terminal.session import Session
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say

# After Enter the daemon gets the processor first, for less than a display's frame.
HEAD_START_SECONDS = 0.015
HURRIED_SECONDS = 0.005
SLOW_SECONDS = 1.0  # A command that takes longer gets a spinner.
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
KILLED = 128


class App:
    """Owns the terminal from the first frame until the last."""

    def __init__(self, client: Client, reconnect: Callable[[], Client], *, watching: bool) -> None:
        # Not epoll, which forgets a socket that the client has replaced under the same number.
        self._loop = asyncio.SelectorEventLoop(selectors.SelectSelector())
        self._screen, self._keyboard = Screen(), Keyboard()
        self._link = Link(client, reconnect, self._loop)
        self.session = Session(self._link, self._screen, watching=watching)
        self.requests = Requests(self.session)
        self._controls = Controls(self.session, self.requests, self._edit)
        self._keys: deque[Key] = deque()
        self._typed_at = 0.0
        self._next_frame: asyncio.TimerHandle | None = None
        self._exit_status = 0
        self._crash: BaseException | None = None
        self._link.on_news = self._advance

    def run(self) -> int:
        loop, session = self._loop, self.session
        loop.set_exception_handler(self._crashed)
        loop.add_signal_handler(signal.SIGWINCH, self._resized)
        for number in ENDING_SIGNALS:
            loop.add_signal_handler(number, self._end, KILLED + number)
        self._keys += (key for burst in early.end() for key in self._keyboard.keys(burst))
        loop.add_reader(tty.KEYBOARD, self._typed)
        loop.call_soon(self._resized)
        try:
            loop.run_forever()
            self._say_goodbye()
        finally:
            self._screen.leave()
            for pane in filter(None, (session.main, session.over)):
                pane.editor.take()
            session.history.save()
        if failure := self._crash or session.failure:
            raise failure
        return self._exit_status

    def _typed(self) -> None:
        burst = tty.read_burst(hurried=time.monotonic() - self._typed_at < HURRIED_SECONDS)
        self._typed_at = time.monotonic()
        if not burst:
            self._end(KILLED + signal.SIGHUP)
            return
        keys = self._keyboard.keys(burst)
        if any(key.name in ("ctrl+c", "ctrl+z") for key in keys) and self.session.is_moving:
            self._keys.clear()  # The daemon is stuck, and these two must still work.
            self.session.is_moving = False
        self._keys += keys
        sent_at = self.requests.sent_at
        self._press_keys()
        if self.requests.sent_at == sent_at:
            self._paint()
        else:
            self._link.rest(HEAD_START_SECONDS)
            self._paint_in(HEAD_START_SECONDS)

    def _advance(self) -> None:
        self._press_keys()
        self._paint()

    def _press_keys(self) -> None:
        session = self.session
        while self._keys and not (session.is_moving or session.is_over):
            key = self._keys.popleft()
            if key.name == "ctrl+z":
                with self._terminal_released():
                    os.kill(0, signal.SIGTSTP)
            elif key.name == "ctrl+l":
                self._screen.wipe()
            else:
                self._controls.press(key)

    def _paint(self) -> None:
        session, screen = self.session, self._screen
        if self._next_frame:
            self._next_frame.cancel()
        if screen.is_outdated:  # A key came ahead of the signal. Painting first would cost a row.
            screen.resize()
        if session.is_over or session.failure:
            self._loop.stop()
        elif session.pager:
            alert = say("terminal.alert_approval") if session.pane.status.approvals else ""
            screen.paint_full(session.pager.frame(screen.width, screen.height, alert))
        else:
            session.pane.paint(screen, foot.frame(session, self._controls, self._slow_request()))
            is_working = session.pane.is_busy and not session.pane.status.approvals
            if is_working or self.requests.awaited:
                self._paint_in(status.SPINNER_SECONDS)
        session.history.save()

    def _slow_request(self) -> str:
        is_slow = time.monotonic() - self.requests.sent_at > SLOW_SECONDS
        return self.requests.awaited if is_slow else ""

    def _paint_in(self, seconds: float) -> None:
        if self._next_frame:
            self._next_frame.cancel()
        self._next_frame = self._loop.call_later(seconds, self._paint)

    def _resized(self) -> None:
        self._screen.resize()
        self._advance()

    def _edit(self) -> None:
        from byway.frontends.terminal import external

        pane = self.session.pane
        try:
            with self._terminal_released():
                pane.editor.put(external.edit(pane.editor.text))
        except Refusal as refusal:
            pane.note(str(refusal), "error")

    @contextmanager
    def _terminal_released(self) -> Iterator[None]:
        self._screen.leave()
        tty.release()
        try:
            yield
        finally:
            tty.take()
            self._screen.resize()

    def _end(self, exit_status: int) -> None:
        self._exit_status = exit_status
        self._loop.stop()

    def _crashed(self, _loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Give the terminal back before a fault is reported. The session is safe in the daemon."""
        self._crash = context.get("exception") or RuntimeError(context["message"])
        self._loop.stop()

    def _say_goodbye(self) -> None:
        main = self.session.main
        if self._crash or not main.status.cwd:
            return
        if main.is_busy:
            main.note(say("terminal.still_running", id=main.thread), "warning")
        elif main.view.seq:  # Events are shown only once the session is stored.
            main.note(say("terminal.come_back", id=main.thread), "quiet")
        main.paint(self._screen, Frame([""]))
