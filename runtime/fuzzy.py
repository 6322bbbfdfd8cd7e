"""Finding names from a few of their letters, among very many."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

MAX_QUERY = 200


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


class Names:
    """Paths or plain names, without line breaks. They are searched as one text, shortest first."""

    def __init__(self, names: Sequence[str]) -> None:
        lengths = [len(name) for name in names]
        self._order = sorted(range(len(names)), key=lengths.__getitem__)
        lines = [f"/{fold(names[index]).removesuffix('/')}\n" for index in self._order]
        self._text = "".join(lines)
        self._ends = list(itertools.accumulate(map(len, lines)))

    def matches(self, query: str) -> Iterator[tuple[int, int]]:
        """Yield the rank and the index of each match, best first. Stopping early saves the work."""
        seen = set()
        for rank, pattern in enumerate(_patterns(fold(query[:MAX_QUERY]))):
            for match in re.finditer(pattern, self._text):
                line = bisect.bisect_right(self._ends, match.start())
                if line not in seen:
                    seen.add(line)
                    yield rank, self._order[line]


def _patterns(query: str) -> tuple[str, ...]:
    if not query:
        return ("/",)
    whole, in_last_part = re.escape(query), r"[^/\n]*+\n"
    first, *others = map(re.escape, query)
    scattered = first + "".join(rf"[^{letter}\n]*+{letter}" for letter in others)
    scattered_in_part = first + "".join(rf"[^{letter}/\n]*+{letter}" for letter in others)
    return (
        rf"/{whole}(?:\.[^/.\n]*+)?\n",
        f"/{whole}{in_last_part}",
        whole + in_last_part,
        whole,
        scattered_in_part + in_last_part,
        scattered,
    )
