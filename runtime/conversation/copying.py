"""Making a new session of an old conversation, for /fork and for promoting a side.

The copy has the history and nothing that belongs to the original's life: no queue, goal, grants,
open turn or tokens.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from byway.runtime.conversation import engine
from byway.runtime.conversation import events as ev
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.signals import Stopped
from byway.runtime.conversation.state import Ledger, Progress, State
from byway.runtime.conversation.values import Usage

HISTORY = (
    ev.PrefixSet, ev.NoteAdded, ev.TurnStarted, ev.ToolStarted, ev.ToolFinished, ev.TurnEnded,
)  # fmt: skip


def copy(session: str, ledger: Ledger, parts: list[list[ev.Event]], now: float) -> list[ev.Event]:
    """Join stretches of history into a rollout with the name, folder and settings of `ledger`."""
    events: list[ev.Event] = [ev.SessionStarted(ev.FORMAT, session, ledger.cwd, at=now)]
    for part in parts:
        kept = list(_history(part))
        _, effects = engine.step(fold_all(State(session), kept), Stopped(), now)
        events += [*kept, *(effect for effect in effects if isinstance(effect, ev.Event))]
    # These come last, because a compaction on the way brings back the values of its own time.
    events += [
        ev.FolderChanged(ledger.cwd, at=now),
        ev.SettingsChanged(ledger.chosen, at=now),
        ev.Renamed(ledger.name, at=now),
    ]
    return [replace(event, seq=seq) for seq, event in enumerate(events, 1)]


def _history(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    for event in events:
        if isinstance(event, HISTORY):
            yield event
        elif isinstance(event, ev.ReplyFinished) and event.stop != "abandoned":
            yield replace(event, usage=Usage())
        elif isinstance(event, ev.Compacted):
            ledger = replace(
                event.ledger,
                queue=(),
                grants=(),
                usage=Usage(),
                charges={},
                goal=None,
                progress=Progress(),
            )
            yield replace(event, ledger=ledger)
