import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from byway.runtime import wire
from byway.runtime.conversation.fold import fold_all
from byway.runtime.conversation.history import History
from byway.runtime.conversation.state import State
from byway.runtime.protocol.requests import Request, Submit
from byway.runtime.rollout import reader

SAMPLE = (Path(__file__).parents[2] / "samples" / "format-1.jsonl").read_bytes()
EVENTS = reader.parse(SAMPLE, whole=True).events
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=6,
)
FIELDS = st.sampled_from(["id", "thread", "text", "after", "flags", "env", "cwd", "decision"])
TYPES = st.sampled_from(["hello", "attach", "submit", "answer", "turn_ended", "nonsense"])


@given(
    st.binary()
    | st.builds(lambda t, f: wire.dumps({"type": t} | f), TYPES, st.dictionaries(FIELDS, JSON))
)
def test_the_decoder_gives_a_request_or_says_malformed(line):
    with contextlib.suppress(wire.Malformed):
        assert isinstance(wire.decode(line, Request), Request)


@given(st.text(), st.data())
def test_a_message_survives_the_wire_and_no_part_of_it_passes_for_one(text, data):
    message = Submit("0123456789ab", text)
    line = wire.encode(message)

    assert b"\n" not in line
    assert wire.decode(line, Request) == message
    with pytest.raises(wire.Malformed):
        wire.decode(line[: data.draw(st.integers(0, len(line) - 1))], Request)


def test_undecodable_bytes_in_a_name_do_not_stop_a_message():
    assert wire.decode(wire.encode(Submit("0123456789ab", "caf\udce9")), Request).text == "caf?"


@given(st.integers(0, len(SAMPLE)))
def test_a_truncated_rollout_gives_every_whole_event(size):
    contents = reader.parse(SAMPLE[:size], whole=True)

    assert contents.events == EVENTS[: SAMPLE[: size + 1].count(b"\n")]
    assert SAMPLE[: contents.end + contents.needs_newline][-1:] in (b"", b"\n")


@given(st.integers(200, len(SAMPLE)), st.integers(0, 400), st.binary(max_size=40))
def test_damage_costs_only_the_lines_that_it_touches(start, length, junk):
    damaged = SAMPLE[:start] + b"\xff" + junk + b"\xff" + SAMPLE[start + length :]
    first, last = SAMPLE[:start].count(b"\n"), SAMPLE[: start + length].count(b"\n")

    contents = reader.parse(damaged, whole=True)

    assert contents.events == EVENTS[:first] + EVENTS[last + 1 :]
    assert contents.skipped >= 1
    assert fold_all(State("x"), contents.events).seq == contents.events[-1].seq
    assert len(History(contents.events).items) <= len(EVENTS)


def test_reading_from_the_last_compaction_gives_the_same_state():
    recent = reader.parse(SAMPLE).events

    assert 0 < len(recent) < len(EVENTS)
    assert fold_all(State("x"), recent) == fold_all(State("x"), EVENTS)
    assert History(recent).items == History(EVENTS).items


def test_a_rollout_saved_by_a_windows_editor_reads_the_same():
    saved = b"\xef\xbb\xbf" + SAMPLE.replace(b"\n", b"\r\n") + b"\r\n"

    contents = reader.parse(saved, whole=True)

    assert (contents.events, contents.skipped) == (EVENTS, 0)
