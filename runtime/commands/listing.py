"""Showing a session's sides and sub-agents, and finding the one that the person names."""

from collections.abc import Collection

from byway.runtime.conversation import events as ev
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.rollout import reader

HEADLINE_LENGTH = 60


def headline(text: str) -> str:
    line = " ".join(text[: HEADLINE_LENGTH * 4].split())
    return line if len(line) <= HEADLINE_LENGTH else line[: HEADLINE_LENGTH - 1] + "…"


def short_id(thread: str) -> str:
    return thread.partition("-")[2]


def find(query: str, threads: Collection[str], command: str) -> str:
    """Return the thread with this id, or whose short id starts like this."""
    matches = [each for each in threads if each == query or short_id(each).startswith(query)]
    if not query and len(matches) > 1:
        raise Misuse(say("sessions.which", command=command))
    if len(matches) != 1:
        key = "sessions.several_threads" if matches else "sessions.no_thread"
        raise Misuse(say(key, query=query, command=command))
    return matches[0]


def words_of(thread: str) -> str:
    """Write out what was asked, called and answered in a thread, as Markdown."""
    paragraphs = []
    for event in reader.read(thread, whole=True).events:
        match event:
            case ev.TurnStarted(prompt):
                paragraphs.append("> " + prompt.text.replace("\n", "\n> "))
            case ev.ReplyFinished(text, calls) if event.stop != "abandoned":
                paragraphs += [text, *(f"- {c.name} {headline(c.arguments)}" for c in calls)]
            case ev.TurnEnded(error=error):
                paragraphs.append(error)
    return "\n\n".join(filter(None, paragraphs))
