"""/plan. The sandbox enforces the mode: see config/setup.py."""

import re

from msgspec.structs import replace

from byway.runtime import shipped
from byway.runtime.commands import modes
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation import events as ev
from byway.runtime.conversation import goals
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.rollout import reader

OPTION = re.compile(r"--(\S+)\s*(.*)", re.DOTALL)
DECISIONS = ("accept", "edit", "keep")


def run(call: Invocation) -> Done:
    option = OPTION.match(call.argument)
    if option is None:
        return _begin(call)
    if option[1] not in (*DECISIONS, "decide", "off"):
        raise Misuse(say("plan.usage"))
    plan = _plan(call)
    if option[1] == "decide":
        return _decide() if plan else Done()
    if call.config.settings.mode != "plan":
        raise Refusal(say("plan.not_planning"))
    if option[1] == "off":
        return modes.enter(call, _mode_before(call))
    if option[1] == "keep":
        return Done(say("plan.kept"))
    if not (plan or option[2]):
        raise Refusal(say("plan.none"))
    if option[1] == "edit":
        return Done("" if call.in_terminal else plan, draft=f"/plan --accept\n{plan}")
    call.record(ev.SettingsChanged({"mode": _mode_before(call)}))
    words = "plan_edited" if option[2] else "plan_accepted"
    return call.start_turn(expanded=shipped.prompt(words, plan=option[2]))


def _begin(call: Invocation) -> Done:
    if not call.argument:
        return _decide() if _plan(call) else modes.enter(call, "plan")
    waiting = [prompt for prompt in call.state.ledger.queue if prompt.id != call.request.id]
    if (waiting or goals.is_active(call.state)) and call.config.settings.mode != "plan":
        raise Refusal(say("plan.queue"))
    entered, sent = modes.enter(call, "plan"), call.send(call.argument)
    hint = () if call.in_terminal else (say("plan.how_to_accept"),)
    return replace(sent, warnings=entered.warnings + sent.warnings + hint)


def _decide() -> Done:
    choices = (
        Choice(say(f"plan.{word}"), f"/plan --{word}", f"/plan --{word}") for word in DECISIONS
    )
    return Done(say("plan.ready"), choices=tuple(choices))


def _plan(call: Invocation) -> str:
    """Return the answer that a finished turn in plan mode has just given, if there is one."""
    state, last = call.state, call.items[-1] if call.items else None
    planning = call.config.settings.mode == state.ledger.setup.mode == "plan"
    finished = state.activity == "idle" and not state.has_work
    return last.text if planning and finished and isinstance(last, ev.ReplyFinished) else ""


def _mode_before(call: Invocation) -> str:
    """Return the mode that plan mode replaced: the session's own, or else the configured one."""
    tables = [table for name, table in call.config.layers.items() if name != "session"]
    events = reader.read(call.session, size=call.rollout_size).events
    tables += [event.values for event in events if isinstance(event, ev.SettingsChanged)]
    return next(str(t["mode"]) for t in reversed(tables) if t.get("mode", "plan") != "plan")
