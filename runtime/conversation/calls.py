"""The engine's rules for tool calls: their order, their approvals and their one result each."""

from msgspec.structs import asdict, replace

from byway.runtime.conversation import events as ev
from byway.runtime.conversation import goals, permissions
from byway.runtime.conversation import signals as sig
from byway.runtime.conversation.history import note
from byway.runtime.conversation.permissions import Permit
from byway.runtime.conversation.step import Step
from byway.runtime.conversation.values import Approval, Call, Place

MAX_RUNNING = 16
OWN_CALL_PLACES: dict[str, Place] = {"shell": "outside", "review": "agent", "undo": "thread"}


def start_calls(step: Step) -> None:
    """Start what may start. Calls run side by side, but a write runs alone and in its place."""
    for call in step.turn.calls:
        tool = permissions.find_tool(step.state, call)
        writes = tool is not None and tool.effect == "write"
        if writes and call != step.turn.calls[0]:
            return
        if call.id not in step.turn.running:
            asked = any(approval.call == call for approval in step.turn.approvals)
            if asked or len(step.turn.running) >= MAX_RUNNING or not _start(step, call):
                return
        if writes and call.id in step.turn.running:
            return


def _start(step: Step, call: Call) -> bool:
    """Run or refuse a call. Return False if it must wait for a person."""
    turn = step.turn
    own = turn.prompt.call is not None
    permit = Permit(OWN_CALL_PLACES[call.name]) if own else permissions.judge(step.state, call)
    if isinstance(permit, str):
        step.record(ev.ToolFinished(call, permit, ok=False))
    elif permit.ask and call.id not in turn.allowed:
        if not turn.prompt.sender.unattended:
            step.await_answer(sig.Describe(turn.key(call.id), call))
            return False
        step.record(ev.ToolFinished(call, note("nobody_to_ask"), ok=False))
    elif call.name == "update_goal":
        _update_goal(step, call)
    else:
        step.record(ev.ToolStarted(call, permit.place, permissions.may_write(step.state, call)))
        step.do(sig.RunCall(turn.key(call.id), call, permit.place))
    return True


def _update_goal(step: Step, call: Call) -> None:
    goal, status = step.state.ledger.goal, permissions.arguments_of(call).get("status")
    if goal is None or not (goals.is_active(step.state) and goals.is_served(step.state)):
        step.record(ev.ToolFinished(call, note("no_goal"), ok=False))
    elif status in ("complete", "blocked"):
        step.record(ev.GoalChanged(replace(goal, state=status)))
        step.record(ev.ToolFinished(call, note("goal_updated", status=status)))
    else:
        step.record(ev.ToolFinished(call, note("goal_status"), ok=False))


def _open_call(step: Step, key: str) -> Call | None:
    # A worker can answer after an interrupt has already closed its call.
    if (turn := step.state.turn) is None:
        return None
    return next((call for call in turn.calls if turn.key(call.id) == key), None)


def ask(step: Step, described: sig.Described) -> None:
    step.remember(waiting=False)
    if call := _open_call(step, described.key):
        permit = permissions.judge(step.state, call)
        if isinstance(permit, Permit) and permit.ask:
            approval_id = f"{step.state.thread}.{step.state.seq + 1}"
            approval = Approval(approval_id, call, permit.ask, described.detail)
            step.record(ev.ApprovalRequested(approval))


def decide(step: Step, decided: sig.Decided) -> None:
    pending = step.state.turn.approvals if step.state.turn else ()
    approval = next((a for a in pending if a.id == decided.id), None)
    if approval is None:
        return  # The first answer has won.
    lasting = decided.decision == "session"
    grant = permissions.grant_for(approval.call, approval.reason) if lasting else ""
    step.record(ev.ApprovalAnswered(approval.id, decided.decision, decided.reason, grant))
    if decided.decision == "deny" and approval.thread == step.state.thread:
        output = note("denied_because", reason=decided.reason) if decided.reason else note("denied")
        step.record(ev.ToolFinished(approval.call, output, ok=False))


def finish(step: Step, returned: sig.Returned) -> None:
    call = _open_call(step, returned.key)
    if call and call.id in step.turn.running:
        result = replace(returned.result, output=_fitted(returned.result.output, step.state.window))
        step.record(ev.ToolFinished(call, **asdict(result)))


def _fitted(output: str, window: int) -> str:
    """Keep a result to half of the window, even if it is digits, which can cost a token each."""
    room = window // 2
    if not 0 < room < len(output):
        return output
    return output[: room * 2 // 3] + note("clipped") + output[-(room // 3) :]


def recall(step: Step) -> None:
    """After a crash, a started call is never run again: its host is asked what became of it."""
    for call in step.turn.calls:
        if place := step.turn.running.get(call.id):
            step.do(sig.RunCall(step.turn.key(call.id), call, place, recall=True))


def abandon(step: Step, outputs: dict[str, str]) -> None:
    """Give every open call its result, because the turn is ending."""
    turn = step.turn
    if turn.running:
        step.do(sig.CancelCalls())
    for call in turn.calls:
        printed = _fitted(outputs.get(turn.key(call.id), ""), step.state.window)
        output = note("cut_short", output=printed) if call.id in turn.running else note("not_run")
        step.record(ev.ToolFinished(call, output.strip(), ok=False))
