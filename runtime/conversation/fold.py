"""State as a fold over events. Resume, attach, fork and crash recovery are all this one function.

A damaged rollout may lack any event, so no rule here assumes that an earlier one was seen.
"""

import zlib
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from byway.runtime.conversation import events as ev
from byway.runtime.conversation import goals
from byway.runtime.conversation.state import Ledger, State, Turn
from byway.runtime.conversation.values import Prompt, Sender, estimate_tokens

REMEMBERED_PROMPTS = 256
REMEMBERED_RESULTS = 64
NAME_LENGTH = 60
ABOUT_CALLS = {ev.ToolStarted, ev.ToolFinished, ev.ApprovalRequested, ev.ApprovalAnswered}


def fold_all(state: State, events: Iterable[ev.Event]) -> State:
    for event in events:
        state = fold(state, event)
    return state


def fold(state: State, event: ev.Event) -> State:
    ledger = goals.fold(state, event)
    if type(event) in ABOUT_CALLS:  # They are most of a rollout, so they skip the other rules.
        turn = state.turn and _fold_calls(state.turn, event)
        return replace(state, seq=event.seq, ledger=_fold_results(ledger, event), turn=turn)
    ledger = _fold_tokens(_fold_facts(_fold_queue(ledger, event), event), event)
    if isinstance(event, ev.TurnEnded):
        # A refused /undo is its caller's failure, and leaves nothing wrong with the session.
        refused = state.turn is not None and state.turn.answer_is_error
        ledger = replace(ledger, outcome="done" if refused else event.outcome)
    return replace(state, seq=event.seq, ledger=ledger, turn=_fold_turn(state, event))


def _fold_queue(ledger: Ledger, event: ev.Event) -> Ledger:
    match event:
        case ev.MessageQueued(prompt):
            return replace(
                ledger,
                queue=(*ledger.queue, prompt),
                accepted=(*ledger.accepted[-REMEMBERED_PROMPTS:], prompt.id),
                name=ledger.name or _name_from(prompt),
                goal_sender=prompt.sender if prompt.kind == "goal" else ledger.goal_sender,
            )
        case ev.MessageWithdrawn(taken):
            return replace(ledger, queue=tuple(p for p in ledger.queue if p.id != taken))
        case ev.TurnStarted(Prompt(taken)) | ev.TurnEnded(taken):
            # Those ahead of it have gone too, even if damage has lost the events that say so.
            ids = [prompt.id for prompt in ledger.queue]
            gone = ids.index(taken) + 1 if taken in ids else 0
            return replace(ledger, queue=ledger.queue[gone:])
    return ledger


def _name_from(prompt: Prompt) -> str:
    return " ".join(prompt.text[: NAME_LENGTH * 4].split())[:NAME_LENGTH]


def _fold_facts(ledger: Ledger, event: ev.Event) -> Ledger:
    match event:
        case ev.SessionStarted(cwd=cwd) | ev.FolderChanged(cwd):
            return _with_senders(replace(ledger, cwd=cwd), lambda sender: replace(sender, cwd=""))
        case ev.SettingsChanged(values):
            ledger = replace(ledger, chosen=ledger.chosen | values)
            return _with_senders(ledger, lambda sender: sender.without_flags(values))
        case ev.Renamed(name):
            return replace(ledger, name=name)
        case ev.PrefixSet(prefix):
            same = prefix.system == ledger.prefix.system
            return replace(ledger, prefix=prefix, amendments=ledger.amendments if same else {})
        case ev.NoteAdded(sections=sections):
            return replace(ledger, amendments=ledger.amendments | sections)
        case ev.TurnStarted(prompt, setup):
            same = (setup.model, setup.window) == (ledger.setup.model, ledger.setup.window)
            window = ledger.window if same else 0
            request = prompt.text if prompt.kind == "message" else ledger.request
            ledger = replace(ledger, cwd=ledger.cwd or setup.cwd, sender=prompt.sender)
            return replace(ledger, setup=setup, window=window, request=request)
        case ev.Compacted():
            return event.ledger
    return ledger


def _with_senders(ledger: Ledger, change: Callable[[Sender], Sender]) -> Ledger:
    return replace(ledger, sender=change(ledger.sender), goal_sender=change(ledger.goal_sender))


def _fold_tokens(ledger: Ledger, event: ev.Event) -> Ledger:
    match event:
        case ev.ReplyFinished(usage=usage):
            # A fork's copies of replies have no usage, so that nothing is counted twice.
            written = event.text + "".join(call.arguments for call in event.calls)
            grown = usage.total or ledger.context + estimate_tokens(written)
            context = grown if event.stop in ("done", "length") else ledger.context
            window = event.window or ledger.window
            return replace(ledger, usage=ledger.usage + usage, context=context, window=window)
        case ev.ContextOverflowed(window):
            return replace(ledger, window=window or ledger.window)
        case ev.TokensCharged(source, usage):
            return replace(ledger, charges=ledger.charges | {source: usage})
        case ev.NoteAdded(text):
            return replace(ledger, context=ledger.context + estimate_tokens(text))
        case ev.TurnStarted(prompt):
            return replace(ledger, context=ledger.context + estimate_tokens(prompt.for_model))
        case ev.PrefixSet(prefix) if not ledger.context:
            return replace(ledger, context=prefix.tokens)
    return ledger


def _fold_results(ledger: Ledger, event: ev.Event) -> Ledger:
    if isinstance(event, ev.ToolFinished):
        return replace(ledger, context=ledger.context + estimate_tokens(event.output))
    if isinstance(event, ev.ApprovalAnswered) and event.grant:
        return replace(ledger, grants=(*ledger.grants, event.grant))
    return ledger


def _fold_turn(state: State, event: ev.Event) -> Turn | None:
    match event:
        case ev.TurnStarted(prompt):
            calls = (prompt.call,) if prompt.call else ()
            return Turn(prompt, event.at, for_goal=goals.is_active(state), calls=calls)
        case ev.Compacted():
            return event.turn
        case ev.TurnEnded():
            return None
    return state.turn and _fold_request(state.turn, event)


def _fold_request(turn: Turn, event: ev.Event) -> Turn:
    match event:
        case ev.RequestSent(estimate):
            return replace(turn, estimate=estimate, partial="")
        case ev.ReplyProgressed(text):
            return replace(turn, partial=turn.partial + text)
        case ev.ReplyFinished(stop="abandoned" | "interrupted"):
            return replace(turn, estimate=None, partial="")
        case ev.ReplyFinished(text, calls):
            return Turn(
                turn.prompt,
                turn.started,
                turn.for_goal,
                turn.touched_files,
                step=turn.step + 1,
                calls=calls,
                answer=None if calls else text,
                results=turn.results,
                stale_steps=turn.stale_steps + 1,
            )
        case ev.RetryScheduled(attempt=attempt):
            return replace(turn, failures=attempt)
        case ev.ContextOverflowed():
            return replace(turn, overflowed=True)
    return turn


def _fold_calls(turn: Turn, event: ev.Event) -> Turn:
    match event:
        case ev.ToolStarted(call, place):
            touched = turn.touched_files or event.may_write
            return replace(turn, running=turn.running | {call.id: place}, touched_files=touched)
        case ev.ToolFinished(call, output):
            digest = zlib.crc32(f"{call.name}{call.arguments}{output}".encode(errors="replace"))
            return replace(
                turn,
                calls=tuple([c for c in turn.calls if c.id != call.id]),
                running={id_: place for id_, place in turn.running.items() if id_ != call.id},
                answer=output if turn.prompt.call else None,
                answer_is_error=not event.ok and call.name != "shell",
                results=(*turn.results[-REMEMBERED_RESULTS:], digest),
                stale_steps=turn.stale_steps if digest in turn.results else 0,
            )
        case ev.ApprovalRequested(approval):
            return replace(turn, approvals=(*turn.approvals, approval))
        case ev.ApprovalAnswered(answered, decision):
            granted = [
                approval.call.id
                for approval in turn.approvals
                if approval.id == answered and decision != "deny" and approval.call in turn.calls
            ]
            approvals = tuple(a for a in turn.approvals if a.id != answered)
            return replace(turn, approvals=approvals, allowed=(*turn.allowed, *granted))
    return turn
