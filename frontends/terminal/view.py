"""What a thread looks like: a pure fold of its events.

Each step returns the next view, which holds all that may still change, and the entries that are
now final.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import orjson
from msgspec.structs import replace

from byway.frontends.terminal import blocks
from byway.frontends.terminal.entries import Asked, Entry, Explored, Note, Step, Thought
from byway.frontends.text import SUBJECTS
from byway.runtime.i18n import say
from byway.runtime.wire import Value

Item = dict[str, Any]

EXPLORING_TOOLS = ("read_file", "search")
LIVE_OUTPUT = 2000
KEPT_OUTPUT = 20_000


class Progress(Value, frozen=True):
    """Long work under way."""

    label: str
    done: int
    total: int


class View(Value, frozen=True):
    """The part of a transcript that is still moving."""

    seq: int = 0
    text: blocks.Unfinished = blocks.Unfinished()
    streamed: int = 0  # Characters of the present reply.
    reasoning: str = ""
    explored: tuple[Step, ...] = ()
    running: tuple[Step, ...] = ()
    own_call: str = ""  # The id of the person's own command, if that is what this turn runs.
    compacting: bool = False
    progress: Progress | None = None
    answer: str = ""  # The last one, for /copy.


Folded = tuple[View, list[Entry]]


def fold(view: View, items: Iterable[Item]) -> Folded:
    finished: list[Entry] = []
    for item in _merged(items):
        view, entries = _step(view, item)
        if view.explored and (entries or item["type"] == "turn_ended"):
            entries = [Explored(view.explored), *entries]
            view = replace(view, explored=())
        finished += entries
        if "seq" in item:
            view = replace(view, seq=item["seq"])
    return view, finished


def _merged(items: Iterable[Item]) -> Iterator[Item]:
    """Join runs of deltas, so that a fast stream costs one step for each frame."""
    for kind, run in groupby(items, lambda item: item["type"]):
        if kind == "text_streamed":
            deltas = list(run)
            parts = {key: "".join(d[key] for d in deltas) for key in ("text", "reasoning")}
            yield {"type": kind, **parts}
        else:
            yield from run


def _step(view: View, item: Item) -> Folded:
    match item["type"]:
        case "turn_started":
            return _turn_started(view, item["prompt"])
        case "request_sent":
            return replace(view, compacting=item["purpose"] == "summary"), []
        case "text_streamed":
            return _streamed(view, item["text"], item["reasoning"])
        case "reply_finished":
            return _reply_finished(view, item)
        case "tool_started":
            return replace(view, running=(*view.running, _step_of(view, item["call"]))), []
        case "output_streamed":
            return replace(view, running=tuple(_grown(s, item) for s in view.running)), []
        case "tool_finished":
            return _tool_finished(view, item)
        case "progressed":
            progress = Progress(item["label"], item["done"], item["total"])
            return replace(view, progress=progress if progress.done < progress.total else None), []
        case "turn_ended":
            answer = item["answer"] or view.answer
            ended = View(view.seq, explored=view.explored, answer=answer)
            return ended, [*blocks.finish(view.text), *_notes(item)]
    return view, _notes(item)


def _notes(item: Item) -> list[Entry]:
    match item:
        case {"type": "remarked"}:
            return [Note(item["text"], "warning")]
        case {"type": "retry_scheduled"}:
            return [Note(say("turn.retry", **item), "warning")]
        case {"type": "compacted"}:
            return [Note(say("turn.compacted"), "quiet")]
        case {"type": "files_changed", "count": count} if count:
            return [Note(say("terminal.files_changed", count=count), "quiet")]
        case {"type": "goal_changed", "goal": {"state": state}} if state != "active":
            return [Note(say("goal.stopped", description=say(f"goal.{state}")), "quiet")]
        case {"type": "turn_ended", "outcome": "interrupted"}:
            return [Note(item["error"] or say("turn.interrupted"), "warning")]
        case {"type": "turn_ended", "outcome": "failed"}:
            return [Note(item["error"], "error")]
        case {"type": "reply_finished", "stop": "length"}:
            return [Note(say("turn.cut_at_limit"), "warning")]
        case {"type": "reply_finished", "stop": "abandoned"} if item["text"]:
            return [Note(say("terminal.abandoned"), "quiet")]
    return []


def _turn_started(view: View, prompt: Item) -> Folded:
    call = prompt["call"]
    view = replace(view, own_call=call["id"] if call else "")
    if call and call["name"] == "shell":
        return view, []  # The command is shown with its output.
    if prompt["kind"] == "goal":
        return view, [Note(say("terminal.goal_turn", text=prompt["text"]), "quiet")]
    return view, [Asked(prompt["text"])]


def _streamed(view: View, text: str, reasoning: str) -> Folded:
    view = replace(view, reasoning=view.reasoning + reasoning)
    if not text:
        return view, []
    unfinished, finished = blocks.feed(view.text, text)
    after = replace(view, text=unfinished, streamed=view.streamed + len(text), reasoning="")
    return after, [*_thought(view.reasoning), *finished]


def _thought(reasoning: str) -> list[Entry]:
    return [Thought(reasoning.strip())] if reasoning.strip() else []


def _reply_finished(view: View, item: Item) -> Folded:
    if view.compacting:
        return replace(view, text=blocks.Unfinished(), streamed=0, reasoning=""), []
    if not view.streamed:
        view = replace(view, reasoning=item["reasoning"] or view.reasoning)
    view, finished = _streamed(view, item["text"][view.streamed :], "")
    finished += [*_thought(view.reasoning), *blocks.finish(view.text), *_notes(item)]
    answer = item["text"] if item["text"].strip() else view.answer
    view = replace(view, text=blocks.Unfinished(), streamed=0, reasoning="", answer=answer)
    return view, finished


def _step_of(view: View, call: Item) -> Step:
    try:
        arguments = orjson.loads(call["arguments"])
        subject = next(arguments[name] for name in (*SUBJECTS, "status") if name in arguments)
    except (orjson.JSONDecodeError, TypeError, StopIteration):
        subject = call["arguments"].removeprefix("{}")
    return Step(call["id"], call["name"], str(subject), own=call["id"] == view.own_call)


def _grown(step: Step, item: Item) -> Step:
    if step.id != item["call"]:
        return step
    return replace(step, output=(step.output + item["text"])[-LIVE_OUTPUT:])


def _tool_finished(view: View, item: Item) -> Folded:
    output = item["output"][-KEPT_OUTPUT:]
    step = replace(_step_of(view, item["call"]), output=output, ok=item["ok"], diff=item["diff"])
    view = replace(view, running=tuple(other for other in view.running if other.id != step.id))
    if step.tool in EXPLORING_TOOLS and step.ok:
        return replace(view, explored=(*view.explored, step)), []
    return view, [step]
