"""The one agent loop, as a pure function. Main, side, review and sub-agent threads all run it.

`step` first takes in what happened, then starts whatever may start. A hold (a side, a full disk)
only closes the second half: what is under way still finishes and is recorded.
"""

from msgspec.structs import replace

from byway.runtime.conversation import calls, goals, requests
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.state import State
from byway.runtime.conversation.step import Step
from byway.runtime.conversation.values import GoalState, Outcome, Prefix
from byway.runtime.i18n import say

MAX_STALE_STEPS = 5


def step(state: State, happened: sig.Input, now: float) -> tuple[State, list[sig.Effect]]:
    current = Step(state, now)
    _take_in(current, happened)
    _advance(current)
    return current.state, current.effects


def _take_in(step: Step, happened: sig.Input) -> None:  # noqa: C901 - one arm for each input
    match happened:
        case ev.ReplyProgressed() | ev.ReplyFinished() | sig.ModelFailed() | sig.Summarised():
            if requests.is_out(step.state):  # Otherwise an interrupt has overtaken it.
                _take_reply(step, happened)
        case ev.MessageQueued(prompt) if prompt.id in step.state.ledger.accepted:
            pass  # A frontend resends what was not acknowledged before a crash.
        case ev.Event():
            step.record(happened)
        case sig.Prepared():
            _start_turn(step, happened)
        case sig.Waited():
            step.remember(waiting=False)
        case sig.Described():
            calls.ask(step, happened)
        case sig.Decided():
            calls.decide(step, happened)
        case sig.Returned():
            calls.finish(step, happened)
        case sig.Stopped(outputs, error):
            _stop(step, outputs, error)
        case sig.Held(reason, on):
            holds = step.state.holds
            step.remember(holds=holds | {reason} if on else holds - {reason})
        case sig.Probed(confinement):
            step.remember(confinement=confinement)
        case sig.Revived() if step.state.turn:
            requests.cut_off(step, interrupted=False)
            calls.recall(step)


def _take_reply(step: Step, reply: ev.Event | sig.ModelFailed | sig.Summarised) -> None:
    if isinstance(reply, ev.Event):
        step.record(reply)
    elif isinstance(reply, sig.Summarised):
        requests.compact(step, reply)
    elif not requests.recover(step, reply):
        _stop(step, {}, reply.error)


def _advance(step: Step) -> None:
    """Apply one rule after another until none has anything to add."""
    while not (step.state.waiting or requests.is_out(step.state)):
        effects_before, turn = len(step.effects), step.state.turn
        if turn and turn.answer is not None and turn.answer_is_error:
            _end_turn(step, "failed", error=turn.answer)
        elif turn and turn.answer is not None:
            _end_turn(step, "done", answer=turn.answer)
        elif step.state.holds:
            return
        elif turn is None:
            _prepare_next(step)
        elif turn.calls:
            calls.start_calls(step)
        else:
            _request_next(step)
        if len(step.effects) == effects_before:
            return


def _prepare_next(step: Step) -> None:
    ledger = step.state.ledger
    if ledger.queue:
        step.await_answer(sig.Prepare(ledger.queue[0]))
    elif ledger.goal and goals.is_active(step.state):
        if reason := goals.reason_to_stop(ledger):
            _stop_goal(step, reason)
        else:
            prompt = goals.prompt(f"goal{step.state.seq}", ledger.goal, ledger.goal_sender)
            step.record(ev.MessageQueued(prompt))


def _start_turn(step: Step, prepared: sig.Prepared) -> None:
    queue = step.state.ledger.queue
    if step.state.turn:
        return
    step.remember(waiting=False)
    if not queue or queue[0].id != prepared.id:
        return  # It was taken back meanwhile.
    if queue[0].kind == "goal" and not goals.is_active(step.state):
        step.record(ev.MessageWithdrawn(prepared.id))
        return
    if not prepared.error:
        _brief(step, prepared.prefix)
    step.record(ev.TurnStarted(queue[0], prepared.setup))
    if prepared.error:
        _stop(step, {}, prepared.error)


def _brief(step: Step, wanted: Prefix) -> None:
    """Keep the prefix, and append what has changed, so that caches and reasoning stay valid."""
    ledger = step.state.ledger
    if wanted.kind != ledger.prefix.kind:
        step.record(ev.PrefixSet(wanted))
        return
    if wanted.tools != ledger.prefix.tools:
        step.record(ev.PrefixSet(replace(ledger.prefix, tools=wanted.tools)))
    told = ledger.prefix.sections | ledger.amendments
    changed = {name: text for name, text in wanted.sections.items() if text != told.get(name, "")}
    if changed:
        parts = [text or note("section_gone", name=name) for name, text in changed.items()]
        step.record(ev.NoteAdded(note("amended", text="\n\n".join(parts)), changed))


def _request_next(step: Step) -> None:
    goal = step.state.ledger.goal
    if goal and goals.is_active(step.state) and goals.is_spent(goal):
        _stop_goal(step, "out_of_budget")
    elif goals.must_give_way(step.state):
        _end_turn(step, "done")
    elif step.turn.stale_steps >= MAX_STALE_STEPS:
        _stop_goal(step, "blocked")
        _end_turn(step, "failed", error=say("turn.repeating"))
    else:
        requests.send(step)


def _stop(step: Step, outputs: dict[str, str], error: str) -> None:
    _stop_goal(step, "paused")
    if step.state.turn:
        step.do(sig.CancelModel())
        step.remember(waiting=False)
        requests.cut_off(step, interrupted=True)
        calls.abandon(step, outputs)
        _end_turn(step, "failed" if error else "interrupted", error=error)


def _stop_goal(step: Step, reason: GoalState) -> None:
    if (goal := step.state.ledger.goal) and goals.is_active(step.state):
        step.record(ev.GoalChanged(replace(goal, state=reason)))


def _end_turn(step: Step, outcome: Outcome, answer: str = "", error: str = "") -> None:
    touched = step.turn.touched_files
    step.record(ev.TurnEnded(step.turn.prompt.id, outcome, answer, error))
    if touched:
        # What the turn changed decides whether a goal is making progress, and what /undo restores.
        step.await_answer(sig.Settle())
