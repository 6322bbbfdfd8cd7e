"""Whether a call may run, and where."""

from typing import Any, Literal

import orjson

from byway.runtime.conversation.history import note
from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Call, Place, Rights, Tool
from byway.runtime.wire import Value

Reason = Literal["escalate", "policy", "no_sandbox"]


class Permit(Value, frozen=True):
    """The call may run at `place`, once a person agrees if there is a reason to ask."""

    place: Place
    ask: Reason | None = None


def find_tool(state: State, call: Call) -> Tool | None:
    return next((tool for tool in state.ledger.prefix.tools if tool.name == call.name), None)


def may_write(state: State, call: Call) -> bool:
    tool = find_tool(state, call)
    changes = tool is not None and (tool.effect in ("write", "command") or tool.place == "agent")
    own = state.turn is not None and state.turn.prompt.call is not None
    return changes and not own and not state.ledger.setup.rights.look_only


def arguments_of(call: Call) -> dict[str, Any]:
    """Parse a call's arguments. Raises ValueError, with words for the model."""
    parsed = orjson.loads(call.arguments or "{}")
    if not isinstance(parsed, dict):
        raise ValueError("they must be a JSON object")
    return parsed


def grant_for(call: Call, reason: Reason) -> str:
    """Name what "allow for the session" covers: this very command, or else this tool."""
    arguments = arguments_of(call)
    subject = arguments.get("command") if call.name == "shell" else ""
    if reason == "no_sandbox" and call.name != "shell":
        subject = arguments.get("path", "")
    return f"{reason} {call.name} {subject}"


def judge(state: State, call: Call) -> Permit | str:
    """Return a permit, or the refusal that the model is given."""
    rights = state.ledger.setup.rights
    tool = find_tool(state, call)
    if tool is None:
        names = ", ".join(tool.name for tool in state.ledger.prefix.tools)
        return note("no_such_tool", name=call.name, names=names)
    if call.name in rights.refused_tools:
        return note("tool_refused", name=call.name)
    try:
        escalate = arguments_of(call).get("escalate") is True and call.name == "shell"
    except ValueError as error:
        return note("broken_arguments", error=error)
    if rights.look_only and (escalate or _changes_things_unconfined(tool)):
        return note("look_only")
    has_roots = rights.writable_roots and state.confinement == "bubblewrap"
    if tool.effect == "write" and rights.sandbox == "read-only" and not has_roots:
        return note("read_only")
    permit = _permit(state, tool, rights, escalate)
    if permit.ask == "escalate" and rights.approvals == "never":
        return note("never_escalate")
    if permit.ask == "no_sandbox" and rights.look_only:
        return note("look_only_unconfined")
    if permit.ask and grant_for(call, permit.ask) in state.ledger.grants:
        return Permit(permit.place)
    return permit


def _changes_things_unconfined(tool: Tool) -> bool:
    return tool.effect == "write" or (tool.place == "mcp" and tool.effect != "read")


def _permit(state: State, tool: Tool, rights: Rights, escalate: bool) -> Permit:
    harmless = tool.effect in ("read", "none")
    by_policy: Reason | None = "policy" if rights.approvals == "always" and not harmless else None
    if tool.place != "sandbox":
        return Permit(tool.place, by_policy)
    if rights.sandbox == "off":
        return Permit("outside", by_policy)
    if escalate:
        return Permit("outside", "escalate")
    if harmless or state.confinement == "bubblewrap":
        return Permit("sandbox", by_policy)
    # Landlock cannot keep .git safe in a writable workspace, so commands run read-only there,
    # and a person stands in for the sandbox when something must be written.
    if state.confinement == "landlock" and tool.effect == "command":
        return Permit("sandbox", by_policy)
    return Permit("outside", "no_sandbox")
