"""Where the model is working, and with what rights."""

from byway.runtime import shipped
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.conversation.history import note


def section(occasion: Occasion) -> str:
    rights = occasion.setup.rights
    may_escalate = rights.sandbox != "off" and rights.approvals != "never" and not rights.look_only
    return shipped.prompt(
        "environment",
        cwd=occasion.setup.cwd,
        sandbox=rights.sandbox,
        network="on" if rights.network else "off",
        limits="" if rights.sandbox == "off" else shipped.prompt("sandbox"),
        escalation=note("may_escalate") if may_escalate else "",
    ).strip()
