"""What a section of the briefing is written from."""

from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Prefix, Setup
from byway.runtime.wire import Value


class Occasion(Value, frozen=True):
    """A turn that is about to start. A section that changes is appended to the conversation."""

    kind: str
    config: Config
    setup: Setup
    earlier: Prefix  # Empty in a new conversation.
    request: str = ""  # What the person typed.
