"""Reading the files that a message mentions. The thread's actor waits, so all of it is bounded."""

import contextlib
import os
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from byway.runtime import paths
from byway.runtime.briefing.mentions import Expanded, Mention, Reference
from byway.runtime.config.layers import Config
from byway.runtime.conversation.history import note
from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Image
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.providers import target
from byway.runtime.sandbox.places import real_path
from byway.runtime.sandbox.policy import is_hidden
from byway.runtime.tools import read_file
from byway.runtime.tools.context import ToolError, words

MAX_FILES = 50
MAX_FILE_MIB = 8
MAX_BYTES = 200_000
SPARE_TOKENS = 8_192  # For the briefing and the answer.
MAX_IMAGES = 8
IMAGE_MB = read_file.MAX_IMAGE_BYTES / 1e6
MAX_WARNINGS = 10
OPEN_FILES = "/proc/self/fd"


def attach(text: str, mentions: Iterable[Mention], config: Config) -> Expanded:
    references: dict[Reference, None] = {}
    warnings = []
    for mention in mentions:
        if reference := _meant(mention, config):
            references[reference] = None
        elif mention.sure:
            warnings.append(say("mention.missing", name=mention.readings[-1].name))
    parts: list[str] = []
    images: list[Image] = []
    room = _room(config) if references else 0
    for number, reference in enumerate(references):
        name = reference.name
        try:
            if number >= MAX_FILES or room <= 0:
                raise Refusal(say("mention.full", name=name))
            result = _read(reference, config, room)
            if len(images) + len(result.images) > MAX_IMAGES:
                raise Refusal(say("mention.full", name=name))
        except Refusal as refusal:
            warnings.append(str(refusal))
            continue
        label = f"{name}:{reference.first}-{reference.last}" if reference.first else name
        parts.append(note("attachment", path=label, text=result.output.removesuffix("\n")))
        images += result.images
        room -= len(result.output.encode(errors="replace"))
        if last := _cut_at(reference, result.output):
            warnings.append(say("mention.cut", name=name, line=last))
    shown = tuple(dict.fromkeys(warnings))[:MAX_WARNINGS]
    return Expanded("\n\n".join((text, *parts)) if parts else "", tuple(images), shown)


def with_pasted(found: Expanded, pasted: Sequence[bytes]) -> Expanded:
    """Add images that are in no file. A wrong one is refused: nothing could mention it again."""
    try:
        images = [read_file.image_in(data, "", len(data)) for data in pasted]
    except ToolError:
        images = [None]
    if None in images or len(images) + len(found.images) > MAX_IMAGES:
        raise Misuse(say("mention.bad_paste", limit=MAX_IMAGES, mb=IMAGE_MB))
    return replace(found, images=(*found.images, *filter(None, images)))


def _room(config: Config) -> int:
    """Return how many bytes may be attached. Digits and other scripts can cost a token a byte."""
    with contextlib.suppress(Refusal):  # The turn will say what is wrong with the model.
        if window := target.resolve(config).window:
            return min(max(window // 2, window - SPARE_TOKENS), MAX_BYTES)
    return MAX_BYTES


def _meant(mention: Mention, config: Config) -> Reference | None:
    for reading in mention.readings:
        # A keyboard and a file system may spell the same accented letter differently.
        spellings = (unicodedata.normalize(form, reading.name) for form in ("NFC", "NFD"))
        for name in dict.fromkeys((reading.name, *spellings)):
            # One system call, where resolving the whole name would take one for each of its parts.
            top, slash, rest = name.partition("/")
            start = paths.home(config.env) if top == "~" else top
            if os.path.exists(os.path.join(config.cwd, start + slash + rest)):
                return replace(reading, name=name)
    return None


def _read(reference: Reference, config: Config, room: int) -> Result:
    name = reference.name
    try:
        with _pinned(real_path(name, config.cwd, config.env)) as path:
            if is_hidden(path, config.env):
                raise Refusal(say("mention.hidden", name=name))
            status = os.stat(path)
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                raise Refusal(say("mention.special", name=name))
            if status.st_size > MAX_FILE_MIB << 20:
                raise Refusal(say("mention.too_large", name=name, mib=MAX_FILE_MIB))
            count = reference.first and reference.last - reference.first + 1
            result = read_file.read(path, name, reference.first, count)
            if len(shown := result.output.encode(errors="replace")) <= room:
                return result
            if stat.S_ISDIR(status.st_mode) or not (count := shown.count(b"\n", 0, room)):
                raise Refusal(say("mention.full", name=name))
            return read_file.read(path, name, reference.first, count)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise Refusal(say("mention.unreadable", name=name, error=reason)) from None
    except ToolError as error:  # Its own words are for a model, and always in English.
        key = "special" if error.name == "not_regular" else error.name
        raise Refusal(say(f"mention.{key}", name=name, mb=IMAGE_MB)) from None


@contextlib.contextmanager
def _pinned(path: str) -> Iterator[str]:
    """Give a name for the file that a running command cannot point elsewhere once it is checked."""
    if not os.path.isdir(OPEN_FILES):
        yield path
        return
    pin = os.open(path, os.O_PATH)
    try:
        yield f"{OPEN_FILES}/{pin}"
    finally:
        os.close(pin)


def _cut_at(reference: Reference, shown: str) -> int:
    """Return the last line that was attached, if the person asked for more."""
    first = reference.first or 1
    last = first + shown.count("\n") - 1
    has_more = shown.endswith(words("more_lines", first=first, last=last, next=last + 1))
    return last if has_more and last != reference.last else 0
