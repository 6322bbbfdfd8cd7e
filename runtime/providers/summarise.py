"""Summarising a history, in as many requests as its length needs."""

from collections.abc import Callable, Sequence

from byway.runtime import shipped
from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.history import Item, UserText
from byway.runtime.conversation.values import BYTES_PER_TOKEN
from byway.runtime.errors import Refusal

ASSUMED_WINDOW = 128_000
SHARE_OF_WINDOW = 0.5  # The rest is for the summary so far, and for the new one.
RESULT_CHARACTERS = 2_000
SMALLEST_PIECE = 1_000


class TooLong(Refusal):
    """The server refused a piece for its length."""


Complete = Callable[[str, str], str]  # From a system prompt and a message to the reply.


def transcript(items: Sequence[Item]) -> str:
    """Write a history as plain text, with the middle of long results left out."""
    return "\n\n".join(map(_paragraph, items))


def _paragraph(item: Item) -> str:
    if isinstance(item, UserText):
        return f"[user]\n{item.text}"
    if isinstance(item, ToolFinished):
        return f"[result]\n{_shorten(item.output)}"
    calls = (f"[call {call.name}] {_shorten(call.arguments)}" for call in item.calls)
    return "\n".join((f"[assistant]\n{item.text}", *calls))


def _shorten(text: str) -> str:
    half = RESULT_CHARACTERS // 2
    return text if len(text) <= RESULT_CHARACTERS else f"{text[:half]}\n[…]\n{text[-half:]}"


def digest(text: str, system: str, window: int, complete: Complete) -> str:
    """Feed `text` to a model piece by piece, each time with its summary of the pieces before."""
    size = int((window or ASSUMED_WINDOW) * SHARE_OF_WINDOW * BYTES_PER_TOKEN)
    summary, done = "", 0
    while done < len(text):
        piece = text[done : done + size]
        message = shipped.prompt("summary_piece", summary=summary or "(none)", piece=piece)
        try:
            summary = complete(system, message)
        except TooLong:
            if (size := len(piece) // 2) < SMALLEST_PIECE:
                raise
        else:
            done += len(piece)
    return summary
