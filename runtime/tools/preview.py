"""What a person is shown before they approve a call."""

from byway.runtime.config.layers import Config
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.values import Call


def describe(call: Call, config: Config) -> str:
    """Return the exact command or diff."""
    return str(arguments_of(call).get("command")) if call.name == "shell" else call.arguments
