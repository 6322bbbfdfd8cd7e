"""Whose flags and folder a side or a sub-agent goes by."""

from msgspec.structs import replace

from byway.runtime.conversation.state import State
from byway.runtime.conversation.values import Rights, Sender

SANDBOXES = ("read-only", "workspace-write", "off")  # From the narrowest.


def sender_for(main: State, opener: Sender, *, in_terminal: bool) -> Sender:
    """Return the sender whose settings are main's current ones, as the opener sees main."""
    last = main.ledger.sender
    if main.turn:
        return replace(last, client=opener.client, flags=last.flags | opener.flags)
    if in_terminal:
        return opener  # Its status line shows what its own next turn would get.
    # A script has only main's last turn to go by. But nobody is unconfined on another's old word.
    kept = dict(last.flags.items() - {("sandbox", "off")})
    return Sender(opener.client, last.cwd if last.cwd == opener.cwd else "", kept | opener.flags)


def narrowed(rights: Rights, opener: Sender) -> Rights:
    """Apply the opener's flags to a running turn's rights, where they ask for less."""
    asked = opener.flags.get("sandbox", rights.sandbox)
    sandbox = next(name for name in SANDBOXES if name in (asked, rights.sandbox))
    approvals = rights.approvals
    if opener.flags.get("approvals") == "always":
        approvals = "always"
    elif opener.flags.get("approvals") == "never" and approvals == "on-request":
        approvals = "never"  # In place of `always`, it would let more through.
    network = rights.network and (sandbox == "off" or rights.sandbox != "off")  # Off implies it.
    return replace(rights, sandbox=sandbox, approvals=approvals, network=network)
