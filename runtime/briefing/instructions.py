"""AGENTS.md: the person's own, then one for each folder from the repository's root down."""

from byway.runtime import guidance, paths, workspace
from byway.runtime.briefing.occasion import Occasion
from byway.runtime.config.layers import Config
from byway.runtime.conversation.history import note
from byway.runtime.guidance import Document
from byway.runtime.i18n import say

SHARED_NAMES = ("AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD")
FILE_NAMES = ("AGENTS.override.md", *SHARED_NAMES)
MAX_KIB = 64


def section(occasion: Occasion) -> str:
    documents, _problems = _gather(occasion.config)
    return "\n\n".join(note("instructions", path=d.path, text=d.text.strip()) for d in documents)


def warnings(config: Config) -> list[str]:
    """Return what the person should know about files that the model does not get whole."""
    return _gather(config)[1]


def _gather(config: Config) -> tuple[list[Document], list[str]]:
    own = paths.config_dir(config.env)
    documents: dict[str, Document] = {}
    problems, room = [], MAX_KIB << 10
    # The nearest wins, so it has the first claim to the room, and is told last.
    for folder in (*reversed(workspace.lineage(config.cwd)), own):
        if not (path := guidance.find(folder, FILE_NAMES)):
            continue
        try:
            document = guidance.read(path, config.env, room, own=folder == own)
        except guidance.Unreadable as error:
            problems.append(str(error))
            continue
        if document.cut:
            problems.append(say("skill.instructions_cut", path=path, kib=MAX_KIB))
        elif "\ufffd" in document.text:
            problems.append(say("skill.not_utf8", path=path))
        if document.text.strip() and document.path not in documents:
            documents[document.path] = document
            room = max(0, room - len(document.text.encode()))
    return list(documents.values())[::-1], problems
