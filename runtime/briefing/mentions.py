"""How a message names files with @. This runs for every message, so the reading is elsewhere."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Image
from byway.runtime.wire import Value

# These are patterns, not compiled ones: most processes never see a message with an @ in it.
LINES = r"(?::|[#]L)(\d{1,9})(?:[-–]L?(\d{1,9})|:\d+)?"
TOKEN = rf"""(?msx)
    ^[ \t]*+(?P<fence>`{{3,}}+|~{{3,}}+)[^`\n]*+$ .*? (?:^[ \t]*+(?P=fence)|\Z)
  | `[^`\n]*+`
  | (?<![A-Za-z0-9_%+/\\@-])@(?:
        (?: "(?P<double>(?:\\.|[^"\\\n]){{1,4096}}+)" | ['“«](?P<other>[^'”»\n]{{1,4096}}+)['”»] )
        (?P<lines>{LINES})?
      | (?P<bare>(?!@)(?:\\[ ]|(?![,;]@)[^\s，。、；：！？）]){{1,4096}}+)
    )
"""
DECORATOR = (
    r"@[\w.]++(?:\(|[ \t\r]*+\n\s*+(?:@[\w.]++.*+\s*+){0,9}"
    r"(?:def|async|class|public|private|protected|static|export|void|fun|func)\b)"
)
CLOSING = r"""(?:['’]s|[.,;:!?…)\]}>"'”»’*])\Z"""
MAX_CLOSING = 8
MAX_MENTIONS = 500  # A pasted log may hold any number.
PLAIN_NAME = r"[\w./~+-]*[\w/]"


class Expanded(Value, frozen=True):
    """A message with its files. The text is empty if there were none."""

    text: str = ""
    images: tuple[Image, ...] = ()
    warnings: tuple[str, ...] = ()


class Reference(Value, frozen=True):
    """A path, and a range of lines if `first` is not zero."""

    name: str
    first: int = 0
    last: int = 0


class Mention(Value, frozen=True):
    """The ways to read one @word, longest first. Only the disk can say which is meant."""

    readings: tuple[Reference, ...]
    sure: bool  # It can hardly be a handle or a decorator, so a missing file earns a warning.


def expand(text: str, config: Config, pasted: Sequence[bytes] = ()) -> Expanded:
    if "@" not in text and not pasted:
        return Expanded()
    from byway.runtime.briefing import attachments

    return attachments.with_pasted(attachments.attach(text, find(text), config), pasted)


def find(text: str) -> Iterator[Mention]:
    """Yield the mentions that are not in code."""
    signs = (match for match in re.finditer(TOKEN, text) if text[match.start()] == "@")
    for match in islice(signs, MAX_MENTIONS):
        if name := match["other"] or _unescaped(match["double"] or ""):
            yield Mention((_with_lines(name, match["lines"] or ""),), sure=True)
        else:
            readings = _readings(match["bare"].replace("\\ ", " "))
            in_code = re.compile(DECORATOR).match(text, match.start(), match.start() + 2_000)
            in_word = text[max(match.start() - 1, 0) : match.start()].isalnum()
            like_path = bool(readings and re.search(r"/|\.\w", readings[-1].name))
            if readings and (like_path or not in_code or in_code[0].endswith("(")):
                yield Mention(readings, sure=like_path and not (in_code or in_word))


def _readings(word: str) -> tuple[Reference, ...]:
    found: list[Reference] = []
    for _ in range(MAX_CLOSING):
        if not word.strip(".") and (found or word != "."):
            break  # The end of a sentence, and not this folder.
        found.append(Reference(word))
        if lines := re.search(rf"(?<=.){LINES}\Z", word):
            found.append(_with_lines(word[: lines.start()], lines[0]))
        if word == (word := re.sub(CLOSING, "", word)):
            break
    return tuple(found)


def _with_lines(name: str, lines: str) -> Reference:
    if not (numbers := re.match(LINES, lines)):
        return Reference(name)
    first, last = sorted(max(int(number or numbers[1]), 1) for number in numbers.groups())
    return Reference(name, first, last)


def written(name: str) -> str:
    """Return the mention that `find` reads back as this name."""
    if re.fullmatch(PLAIN_NAME, name):
        return f"@{name}"
    return '@"{}"'.format(re.sub(r'(["\\])', r"\\\1", name))


def typed_name(word: str) -> str:
    """Return the name in a mention that may be only half typed."""
    if word.startswith('@"'):
        return _unescaped(word[2:].removesuffix('"'))
    return word[1:].replace("\\ ", " ")


def _unescaped(name: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", name)
