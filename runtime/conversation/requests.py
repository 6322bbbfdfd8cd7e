"""The engine's rules for model requests: sending, retrying and compacting."""

from msgspec.structs import replace

from byway.runtime.conversation import events as ev
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.state import State
from byway.runtime.conversation.step import Step
from byway.runtime.conversation.values import Usage, estimate_tokens

MAX_RETRIES = 4
FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_AFTER_SECONDS = 120.0
COMPACT_AT = 0.85  # Of the window. The rest is room for the reply.


def is_out(state: State) -> bool:
    return state.turn is not None and state.turn.estimate is not None


def send(step: Step) -> None:
    turn, context = step.turn, step.state.ledger.context
    asked = turn.prompt.kind == "compact"
    nearly_full = 0 < step.state.window * COMPACT_AT < context
    has_history = step.state.ledger.usage != Usage()
    if asked or turn.overflowed or (nearly_full and has_history and not turn.compacted):
        step.record(ev.RequestSent(context, "summary"))
        step.do(sig.Summarise(turn.prompt.expanded if asked else ""))
    else:
        step.record(ev.RequestSent(context))
        step.do(sig.CallModel())


def cut_off(step: Step, *, interrupted: bool) -> None:
    """Close the request that is out, keeping its text so far and charging an estimate."""
    if is_out(step.state):
        usage = step.state.unfinished_usage
        stop = ev.ReplyFinished(step.turn.partial, usage=usage, stop="abandoned")
        step.record(replace(stop, stop="interrupted") if interrupted else stop)


def recover(step: Step, failure: sig.ModelFailed) -> bool:
    """Arrange another try, if one could help."""
    if step.turn.partial:
        cut_off(step, interrupted=False)
    else:
        step.record(ev.ReplyFinished("", stop="abandoned"))  # A refused request costs nothing.
    turn = step.turn
    if failure.overflow and not (turn.overflowed or turn.compacted):
        step.record(ev.ContextOverflowed(failure.window))
        return True
    seconds = failure.retry_after
    if seconds is None:
        seconds = FIRST_RETRY_SECONDS * 2**turn.failures
    if not failure.retry or turn.failures >= MAX_RETRIES or seconds > MAX_RETRY_AFTER_SECONDS:
        return False
    step.record(ev.RetryScheduled(failure.error, turn.failures + 1, seconds))
    step.await_answer(sig.Wait(seconds))
    return True


def compact(step: Step, summarised: sig.Summarised) -> None:
    """Replace the history. The goal and the newest request survive word for word."""
    step.record(ev.ReplyFinished("", usage=summarised.usage, stop="abandoned"))
    ledger, turn = step.state.ledger, step.turn
    asked = turn.prompt.kind == "compact"
    parts = [note("summary", summary=summarised.text)]
    if ledger.goal and ledger.goal.state != "complete":
        parts.append(note("summary_goal", goal=ledger.goal.text))
    parts += ledger.amendments.values()
    if request := turn.prompt.for_model if turn.is_unread else ledger.request:
        parts.append(note("summary_answered" if asked else "summary_request", text=request))
    summary = "\n\n".join(parts)
    context = ledger.prefix.tokens + estimate_tokens(summary)
    turn = replace(turn, overflowed=False, compacted=True, answer="" if asked else None)
    step.record(ev.Compacted(summary, replace(ledger, context=context), turn))
