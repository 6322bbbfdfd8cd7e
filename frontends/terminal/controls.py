"""What each key does."""

import time
from collections.abc import Callable
from functools import partial

from byway.frontends.answers import decision_in
from byway.frontends.terminal import editor, status
from byway.frontends.terminal.keyboard import PASTE, Key
from byway.frontends.terminal.pager import PAGER_KEYS, SCROLL_KEYS, Pager
from byway.frontends.terminal.pane import FullPane, Pane
from byway.frontends.terminal.picker import MOVES, Picker
from byway.frontends.terminal.requests import Requests, lay_out
from byway.frontends.terminal.session import Session
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice

ESCAPE_GUARD_SECONDS = 0.5


class Controls:
    """A key goes to the topmost thing on the screen: the pager, a picker, a menu, the input."""

    def __init__(self, session: Session, requests: Requests, edit: Callable[[], None]) -> None:
        self._session, self._requests = session, requests
        self.quit_is_armed = False
        self._escaped_at = 0.0
        self._actions: dict[str, Callable[[], None]] = {
            "send": self._send,
            "newline": lambda: session.pane.editor.insert_text("\n"),
            "side": self._open_side,
            "editor": edit,
            "history": self._search_history,
            "take_back": requests.take_back,
            "transcript": self._show_all,
            "approve": partial(requests.answer, "once"),
            "approve_session": partial(requests.answer, "session"),
            "deny": partial(requests.answer, "deny"),
        }

    def press(self, key: Key) -> None:
        session, pane = self._session, self._session.pane
        armed, self.quit_is_armed = self.quit_is_armed, False
        if session.pager:
            self._in_pager(session.pager, key)
        elif pane.picker:
            self._in_picker(pane, pane.picker, key)
        elif key.name == "esc":
            self._escape(key)
        elif key.name == "ctrl+c":
            self._cancel(armed=armed)
        elif key.name == "ctrl+d" and not pane.editor.text:
            self._leave_or_quit()
        elif isinstance(pane, FullPane) and key.name in self._scroll_keys(pane):
            pane.viewport.scroll(*PAGER_KEYS[key.name])
        elif session.keymap.action(key.name) == "transcript" or not self.is_read_only:
            self._in_input(pane, key)

    @property
    def is_read_only(self) -> bool:
        over = self._session.over
        return self._session.watching or bool(over and not over.is_side)

    @staticmethod
    def _scroll_keys(pane: FullPane) -> dict[str, tuple[int, int]]:
        return SCROLL_KEYS if pane.is_side else PAGER_KEYS

    def _in_input(self, pane: Pane, key: Key) -> None:
        completions, draft = pane.completions, pane.editor
        if key.name == "tab":
            completions.refresh()
            completions.accept()
        elif key.name in MOVES and completions.menu.choices:
            completions.menu.move(MOVES[key.name])
        elif action := self._session.keymap.action(key.name):
            self._actions[action]()
        else:
            steps_back = draft.steps_back
            draft.press(key)
            if draft.steps_back == steps_back and editor.vi_mode() != "normal":
                completions.refresh()
            else:
                completions.close()  # A menu would take Up and Down away from the history.

    def _in_pager(self, pager: Pager, key: Key) -> None:
        pager.message = ""
        if pager.search(key):
            return
        if key.name in ("esc", "ctrl+c") or (key.name == "q" and not pager.command.text):
            self._session.close_pager()
            self._escaped_at = time.monotonic()
        elif self._session.keymap.action(key.name) == "side" and not self.is_read_only:
            self._requests.submit("/side")
        elif pager.command.text and key.name == "enter":
            self._requests.submit(pager.command.take())
        elif pager.command.text or key.name == "/" or (key.name == PASTE and key.text[:1] == "/"):
            pager.command.press(key)
        elif key.name in PAGER_KEYS:
            pager.viewport.scroll(*PAGER_KEYS[key.name])

    def _in_picker(self, pane: Pane, picker: Picker, key: Key) -> None:
        if key.name in ("esc", "ctrl+c", "ctrl+d"):
            pane.picker, self._escaped_at = None, time.monotonic()
            picker.then(None)
        elif key.name != "enter":
            picker.press(key)
        elif choice := picker.menu.selected:
            pane.picker = None
            picker.then(choice.value)
        elif picker.query.startswith("/") and pane.thread:
            pane.picker = None
            self._requests.submit(picker.query)

    def _escape(self, key: Key) -> None:
        session, pane, now = self._session, self._session.pane, time.monotonic()
        if pane.editor.wants_escape:
            pane.completions.close()
            pane.editor.press(key)
        elif session.over:
            session.leave()
        elif pane.completions.menu.choices:
            pane.completions.close()
        elif now - self._escaped_at < ESCAPE_GUARD_SECONDS:
            pass  # One Esc too many must not stop main's work.
        elif pane.is_busy and not session.watching:
            self._requests.interrupt()
            return
        else:
            if editor.vi_mode():
                pane.editor.press(key)
            return
        self._escaped_at = now

    def _cancel(self, *, armed: bool) -> None:
        session, pane = self._session, self._session.pane
        if pane.editor.text:
            pane.completions.close()
            pane.editor.take()
        elif self.is_read_only:
            self._leave_or_quit()
        elif pane.is_busy and not armed:
            self._requests.interrupt()
            self.quit_is_armed = pane is session.main  # In case the daemon does not answer.
        elif session.over or armed:
            self._leave_or_quit()
        else:
            self.quit_is_armed = True

    def _leave_or_quit(self) -> None:
        if self._session.over:
            self._session.leave()
            self._escaped_at = time.monotonic()
        else:
            self._session.is_over = True

    def _send(self) -> None:
        pane = self._session.pane
        draft, completions = pane.editor, pane.completions
        if completions.would_change:
            is_command = completions.is_command
            completions.accept()
            if not is_command:
                return
        if draft.text[: draft.cursor_position].endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        elif draft.text.strip():
            completions.close()
            if isinstance(pane, FullPane):
                pane.viewport.follow()
            # An answer takes Enter, so a question that appears in mid-sentence gets none.
            if pane.status.approvals and (decided := decision_in(draft.text)):
                draft.reset()
                self._requests.answer(*decided)
            else:
                self._requests.submit(draft.take().rstrip())

    def _open_side(self) -> None:
        if self._session.over is None:
            self._requests.submit("/side")

    def _search_history(self) -> None:
        pane = self._session.pane

        def chosen(text: str | None) -> None:
            if text is not None:
                pane.editor.take()
                pane.editor.put(text)

        choices = [Choice(text, text) for text in reversed(self._session.history.entries)]
        pane.picker = Picker(say("terminal.history"), choices, chosen)

    def _show_all(self) -> None:
        pane = self._session.pane
        if pane.status.approvals:
            detail = partial(status.approval_detail, pane.status.approvals[0])
            self._session.open_pager(Pager(say("terminal.approval_title"), detail))
        else:
            everything = partial(lay_out, list(pane.entries))
            self._session.open_pager(Pager(say("terminal.transcript"), everything, at_end=True))
