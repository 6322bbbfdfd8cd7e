"""The pure parts: events to entries, and entries to rows."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byway.frontends.terminal import blocks, ink, view
from byway.frontends.terminal.entries import Asked, Code, Note, Prose, Step, Thought
from byway.frontends.terminal.transcript import Typesetter
from byway.frontends.text import printable

PIECES = ["\n", "\n\n", "```", "```py\n", "~~~", "- ", "1. ", "   ", "# ", "| a | b |\n"]
PIECES += ["|---|---|\n", "**", "word ", "日本語", "> ", "\r\n", "\x1b[2J", "[a](b)", "\t", "---"]
markdown = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def delta(text="", reasoning=""):
    return {"type": "text_streamed", "text": text, "reasoning": reasoning}


def reply(text, stop="done", reasoning=""):
    return {"type": "reply_finished", "text": text, "reasoning": reasoning, "stop": stop}


def one_by_one(items):
    state, entries = view.View(), []
    for item in items:
        state, finished = view.fold(state, [item])
        entries += finished
    return entries


def shown(text, width=60):
    return [printable(row) for row in Typesetter(width).rows(blocks.split(text))][1:]


@given(markdown, st.integers(1, 9), st.integers(0, 30))
def test_a_reply_looks_the_same_streamed_replayed_or_caught_up_with(text, size, received):
    deltas = [delta(text[at : at + size]) for at in range(0, len(text), size)]
    replayed = one_by_one([reply(text)])

    assert one_by_one([*deltas, reply(text)]) == replayed
    assert one_by_one([*deltas[:received], reply(text)]) == replayed


@settings(max_examples=60)
@given(markdown, st.integers(11, 50))
def test_every_row_fits_and_holds_nothing_but_colours(text, width):
    entries = [*blocks.split(text), Asked(text), Thought(text), Note(text, "error")]
    entries += [Step("1", tool, text, text) for tool in ("shell", "read_file", text)]
    for row in Typesetter(width).rows(entries):
        assert ink.width_of(row) <= width
        assert re.sub(r"\x1b\[[\d;]*m", "", row) == printable(row).replace("\n", "")


def test_reasoning_comes_before_the_answer_and_an_abandoned_reply_is_marked():
    items = [delta(reasoning="Hm."), delta("Half"), reply("Half", "abandoned"), reply("Whole")]

    assert one_by_one(items) == [
        Thought("Hm."),
        Prose("Half"),
        Note("That reply was cut off, so it is asked for again.", "quiet"),
        Prose("Whole"),
    ]


def test_lists_keep_their_numbers_and_their_nested_blocks():
    text = "1. one\n   - inner\n2. two\n\n   ```\n   code\n   ```\n\n   more\n\n10. ten"

    assert shown(text) == [
        *("  1. one", "     • inner", "  2. two", ""),
        *("     code", "", "     more", "", "  10. ten"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("Use Vec<T> here", "<div>raw</div>", "[1]: http://a.example/b", "a_b_c and 2 * 3 * 4"),
        *("__init__.py and pkg/__version__.py", "x**2 + y**2, 2*3*4 or f(a)*b*c"),
        *("src/*/tests/*.py and docs/**/api/**/x", "Skip */build/* here", "**/*.py and **/*.js"),
    ],
)
def test_text_that_only_resembles_markup_is_kept(text):
    assert shown(text) == [f"  {text}"]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("**Yes**/**No** (***both***), *a* or _b_", "Yes/No (both), a or b"),
        ("**.gitignore** and **/undo**", ".gitignore and /undo"),
        ("这是**重点**内容", "这是重点内容"),
        ("**See __init__.py** and *`code`*", "See __init__.py and code"),
    ],
)
def test_emphasis_loses_its_marks(text, plain):
    assert shown(text) == [f"  {plain}"]


def test_a_narrow_table_loses_no_text():
    rows = shown("| name | meaning |\n|---|---|\n| `supercalifragilistic` | something long |", 22)

    assert sorted(re.sub(r"[\s─]", "", "".join(rows))) == sorted(
        "namemeaningsupercalifragilisticsomethinglong"
    )


def test_a_plain_tables_last_column_wraps_under_itself():
    note = Note("/cd DIR  Work in another folder from the next turn on")

    assert Typesetter(40).rows([note])[1:] == [
        "  /cd DIR  Work in another folder from",
        "           the next turn on",
    ]


def test_a_longer_fence_holds_a_shorter_one():
    assert blocks.split("````md\n```\nx\n```\n````") == [
        Code("```", "md"),
        Code("x", "md", joined=True),
        Code("```", "md", joined=True),
    ]


def test_a_string_stays_a_string_across_lines():
    rows = Typesetter(60).rows(blocks.split('```python\nx = """\nif\n"""\nif\n```'))

    assert [rows[2], rows[4]] == [f"  {ink.tint('if', 'green')}", f"  {ink.tint('if', 'magenta')}"]


@pytest.mark.parametrize(
    "text",
    [
        "```python\n" + "x = 1\n" * 5000,
        "| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 500,
        "- item\n" * 3000,
        "line\n" * 5000,
        "word " * 20_000,
        "x" * 100_000,
    ],
    ids=["code", "table", "list", "lines", "words", "one word"],
)
def test_what_is_redrawn_stays_small_however_long_the_block(text):
    state, largest = blocks.Unfinished(), 0
    for at in range(0, len(text), 97):
        state, _ = blocks.feed(state, text[at : at + 97])
        largest = max(largest, sum(len(block.text) for block in blocks.preview(state)))

    assert 0 < largest <= blocks.LONG_BLOCK + blocks.LONG_LINE
