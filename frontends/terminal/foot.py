"""The bottom of the screen, put together: the activity, the queue, the input, the status line."""

import time

from byway.frontends.terminal import editor, ink, status
from byway.frontends.terminal.controls import Controls
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.screen import Frame
from byway.frontends.terminal.session import Session
from byway.runtime.i18n import say

MAX_INPUT_ROWS = 12


def frame(session: Session, controls: Controls, slow_request: str) -> Frame:
    pane, width, height = session.pane, session.screen.width, session.screen.height
    last = _last_rows(session, controls)
    if pane.picker:
        return pane.picker.frame(width, height - 2).above(last if session.over else [])
    if controls.is_read_only:
        middle = Frame([])
    else:
        hint = say(
            "terminal.side_hint" if session.over else "terminal.hint", **session.keymap.labels
        )
        rows = max(min(MAX_INPUT_ROWS, height // 3), 1)
        middle = pane.editor.frame(tint("› ", f"bold {pane.accent}"), hint, width, rows)
    if menu := pane.completions.menu.rows(width, height // 3):
        last = menu + (last if session.over else [])
    middle = middle.above(last)
    if slow_request and not pane.view.progress:
        middle = middle.below([status.spinning(slow_request, time.time(), width), ""])
    return middle.below(_first_rows(session, controls, height - len(middle.rows) - 1))


def _first_rows(session: Session, controls: Controls, height: int) -> Rows:
    pane, width, keys = session.pane, session.screen.width, session.keymap.labels
    stop_key = "" if controls.is_read_only else "Ctrl+C" if session.over else "Esc"
    rows: Rows = []
    if session.over is None and session.is_paused_by_others:
        rows += ink.indent(ink.wrap(say("terminal.paused_by_side"), width - 2, ink.SIDE))
    elif pane.is_busy or pane.view.progress:
        rows += status.activity(pane.view, pane.status, time.time(), stop_key, width)
    if pane.status.storage_error:
        rows += ink.wrap(pane.status.storage_error, width, ink.BAD)
    rows += status.queue(pane.status, keys["take_back"], width)
    if pane.is_busy and pane.status.approvals:
        how = "terminal.approve_over_draft" if len(pane.editor.text) > 1 else "terminal.approve"
        how = say("session.watching") if controls.is_read_only else say(how, **keys)
        rows += status.approval(pane.status, how, keys["transcript"], width, height - len(rows) - 2)
    return ["", *rows, ""] if rows else [""]


def _last_rows(session: Session, controls: Controls) -> Rows:
    width, over = session.screen.width, session.over
    if over and over.is_side:
        return status.side_line(session.main.status, width)
    if over:
        return ink.wrap(say("terminal.agent_line"), width, f"bold {ink.SIDE}")
    if controls.quit_is_armed:
        return [tint(ink.clip(f"  {say('terminal.quit_again')}", width), ink.WARNING)]
    mode = "watching" if session.watching else editor.vi_mode()
    return [status.line(session.main.status, mode and say(f"terminal.{mode}"), width)]
