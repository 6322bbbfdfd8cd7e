"""What the model is shown: a second fold over the same events.

It only ever grows at its end, until a compaction starts it again. Results are added in the order
of their calls, so a request does not depend on which command happened to finish first.
"""

from collections.abc import Iterable

from byway.runtime import shipped
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.values import Call, Image, Prefix
from byway.runtime.wire import Value


class UserText(Value, frozen=True):
    """Words from the person, or a note from Byway."""

    text: str
    images: tuple[Image, ...] = ()


Item = UserText | ev.ReplyFinished | ev.ToolFinished


class History:
    """The items of a conversation. Every call in them is followed by exactly one result."""

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.items: list[Item] = []
        self.edited_at = 0  # Reasoning before this item was made under another prefix.
        self.seen: dict[str, str] = {}  # Digests of files as this thread last saw them.
        self._prefix = Prefix()
        self._results: dict[Call, ev.ToolFinished | None] = {}
        self._notes: list[UserText] = []  # Nothing may come between a call and its result.
        self._own_call: tuple[Call, str] | None = None
        for event in events:
            self.add(event)

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.TurnStarted(prompt):
                self.close_calls()
                self._own_call = (prompt.call, prompt.text) if prompt.call else None
                if prompt.kind in ("message", "goal"):
                    self.items.append(UserText(prompt.for_model, prompt.images))
            case ev.NoteAdded(text) if text:
                (self._notes if self._results else self.items).append(UserText(text))
            case ev.ReplyFinished(text, calls) if event.stop != "abandoned" and (text or calls):
                self.close_calls()
                self.items.append(event)
                self._results = dict.fromkeys(calls)
            case ev.ToolFinished():
                self._add_result(event)
            case ev.PrefixSet(prefix) if prefix != self._prefix:
                self._prefix, self.edited_at = prefix, len(self.items)
            case ev.Compacted(summary, turn=turn):
                images = turn.prompt.images if turn and turn.is_unread else ()
                self.items, self.edited_at, self.seen = [UserText(summary, images)], 0, {}
                self._prefix = event.ledger.prefix

    def close_calls(self, missing: str = "unknown") -> None:
        """Add the open results. Where there is none, use the note called `missing`."""
        for call, result in self._results.items():
            self.items.append(result or ev.ToolFinished(call, note(missing), ok=False))
        self.items += self._notes
        self._results, self._notes = {}, []

    def _add_result(self, result: ev.ToolFinished) -> None:
        self.seen |= result.seen
        if self._own_call and self._own_call[0] == result.call:
            text = note("own_call", command=self._own_call[1], output=result.output)
            self.items.append(UserText(text))
        elif result.call in self._results:
            self._results[result.call] = result
            if all(self._results.values()):
                self.close_calls()


def note(name: str, /, **values: object) -> str:
    """Return one of the short things that Byway says to a model."""
    text: str = shipped.table("prompts/notes")[name]
    return text.format_map(values)
