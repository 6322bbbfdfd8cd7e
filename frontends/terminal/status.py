"""The rows around the input: what is going on, what is waiting, and the status line."""

import os

from byway.frontends.terminal import ink
from byway.frontends.terminal.ink import Rows, tint
from byway.frontends.terminal.view import Progress, View
from byway.frontends.text import exact
from byway.runtime.conversation.values import Approval
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Status

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
SPINNER_SECONDS = 0.125
QUEUE_ROWS = 5
BAR_CELLS = 20
CROWDED = 0.8
SEPARATOR = " · "


def amount(number: int) -> str:
    if number < 1000:
        return str(number)
    value, unit = (number / 1e3, "k") if number < 999_500 else (number / 1e6, "M")
    return f"{value:.{int(value < 9.95)}f}{unit}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def short_folder(folder: str) -> str:
    home = os.path.expanduser("~")
    return "~" + folder[len(home) :] if f"{folder}/".startswith(f"{home}/") else folder


def activity(view: View, status: Status, now: float, stop_key: str, width: int) -> Rows:
    """Say what a running turn is doing, and for how long."""
    if view.progress:
        return _progress(view.progress, width)
    if status.turn_started is None or status.approvals:
        return []
    doing = "compacting" if view.compacting else "thinking" if view.reasoning else "working"
    label = spinning(say(f"terminal.{doing}"), now, width)
    facts = [duration(now - status.turn_started)]
    facts += [say("terminal.to_interrupt", key=stop_key)] if stop_key else []
    rest = ink.clip(" " + SEPARATOR.join(facts), max(width - ink.width_of(label), 1))
    return [label + tint(rest, ink.QUIET)]


def spinning(label: str, now: float, width: int) -> str:
    spinner = SPINNER[int(now / SPINNER_SECONDS) % len(SPINNER)]
    return f"{tint(spinner, ink.ACCENT)} {ink.clip(label, width - 2)}"


def _progress(progress: Progress, width: int) -> Rows:
    share = max(progress.done / max(progress.total, 1), 0)
    cells = min(BAR_CELLS, width - 8)
    filled = int(share * cells)
    bar = tint("━" * filled, ink.ACCENT) + tint("─" * (cells - filled), ink.QUIET)
    return ink.indent([*ink.wrap(progress.label, width - 2), f"{bar} {share:.0%}"])


def queue(status: Status, take_back_key: str, width: int) -> Rows:
    if not status.queue:
        return []
    shown = status.queue[-QUEUE_ROWS:]
    rows = [tint("  ↳ ", ink.QUIET) + ink.clip(queued.text, width - 4) for queued in shown]
    title = say("terminal.queued", count=len(status.queue), key=take_back_key)
    return [tint(ink.clip(f"  {title}", width), ink.QUIET), *rows]


def approval_detail(approval: Approval, width: int) -> Rows:
    is_edit = approval.call.name in ("write_file", "edit_file")
    return (ink.diff if is_edit else ink.chop)(exact(approval.detail), width)


def approval(status: Status, how: str, pager_key: str, width: int, height: int) -> Rows:
    """Put the first pending question. If it does not fit, say how much is hidden."""
    if not status.approvals:
        return []
    asked, room = status.approvals[0], width - 2
    question = say(f"approval.{asked.reason}", tool=asked.call.name)
    if len(status.approvals) > 1:
        question += f" (1/{len(status.approvals)})"
    head, foot = ink.wrap(question, room, f"bold {ink.WARNING}"), ink.wrap(how, room)
    detail = approval_detail(asked, room - 2)
    if len(detail) > (limit := max(height - len(head) - len(foot), 3)):
        hidden = say("terminal.approval_hidden", count=len(detail) - limit + 2, key=pager_key)
        detail = [*detail[: limit - 2], *ink.wrap(hidden, room - 2, ink.WARNING)]
    return [tint("▌ ", ink.WARNING) + row for row in (*head, *ink.indent(detail), *foot)]


def line(status: Status, editing: str, width: int) -> str:
    """Return the status line. On a narrow screen the least urgent parts go first."""
    parts = [(4, ink.clip(f"{status.model} {status.effort}".strip(), width - 2), ink.QUIET)]
    if editing:
        parts.insert(0, (5, editing, "bold"))
    if status.mode != "default":
        parts.append((6, say("terminal.mode", mode=status.mode), ink.ACCENT))
    if status.sandbox not in ("workspace-write", ""):
        colour = ink.BAD if status.sandbox == "off" else ink.QUIET
        parts.append((3, say("terminal.sandbox", sandbox=status.sandbox), colour))
    if goal := status.goal:
        spent = amount(goal.spent) + (f"/{amount(goal.budget)}" if goal.budget else "")
        text = say("terminal.goal", state=say(f"goal.{goal.state}"), spent=spent)
        parts.append((5, text, ink.ACCENT if goal.state == "active" else ink.QUIET))
    if status.context:
        share = status.context / status.window if status.window else 0
        used = f"{share:.0%}" if status.window else amount(status.context)
        colour = ink.WARNING if share >= CROWDED else ink.QUIET
        parts.append((3, say("terminal.context", used=used), colour))
    if status.tokens:
        parts.append((2, say("terminal.tokens", amount=amount(status.tokens)), ink.QUIET))
    parts.append((1, short_folder(status.cwd), ink.QUIET))
    parts = [(rank, ink.clip(text, width - 2), style) for rank, text, style in parts if text]
    while ink.width_of(SEPARATOR.join(text for _, text, _ in parts)) > width - 2:
        parts.remove(min(parts))
    return ink.INDENT + tint(SEPARATOR, ink.QUIET).join(tint(t, style) for _, t, style in parts)


def side_line(main: Status, width: int) -> Rows:
    seen = main.side.main if main.side else "paused" if main.turn else "idle"
    text = say("side.line", status=say(f"side.{seen}"))
    colour = ink.WARNING if seen in ("approval", "failed") else ink.SIDE
    return ink.wrap(text, width, f"bold {colour}")
