import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scripted_model import Error, Raw
from byway.runtime.conversation.values import Usage
from byway.runtime.providers import sse
from tests.runtime.providers.asking import CAPTURES, calls_of, capture, every_api

STREAMS = sorted(path.stem for path in CAPTURES.glob("*.txt") if "overflow" not in path.stem)


def replay(asker, name, cut=lambda body: [body]):
    asker.serve(name.partition("-")[0])
    del asker.items[1:]
    return asker.ask(Raw(*cut(capture(name)[1])))


@every_api
def test_a_real_tool_call_is_read(asker, api):
    reply = replay(asker, f"{api}-tool-call")

    assert (reply.text, calls_of(reply)) == ("", [("read_file", '{"path": "notes.txt"}')])
    assert reply.usage == Usage(458, 0 if api == "chat" else 457, 33)


@every_api
def test_real_text_is_shown_as_it_comes(asker, api):
    reply = replay(asker, f"{api}-text")

    assert (reply.text, reply.stop, reply.usage.total) == ("Hello!", "done", 30)
    assert asker.deltas == [("Hello", ""), ("!", "")]


def test_a_real_output_cap_is_reported(asker):
    assert replay(asker, "chat-output-cap").stop == "length"


@every_api
def test_a_real_overflow_tells_the_window(asker, api):
    asker.serve(api)

    failed = asker.ask(Error(*capture(f"{api}-overflow")))

    assert (failed.overflow, failed.retry, failed.window) == (True, False, 4096)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_sent_a_byte_at_a_time_with_crlf_gives_the_same_reply(asker, name):
    def bytewise(body):
        return [bytes([byte]) for byte in body.replace(b"\n", b"\r\n")]

    whole = replay(asker, name)

    assert whole.text or whole.calls
    assert replay(asker, name, bytewise) == whole


@settings(max_examples=60)
@given(st.sampled_from(STREAMS), st.data())
def test_events_do_not_depend_on_where_the_stream_is_split(name, data):
    body = capture(name)[1].replace(b"Hello", "Привет\u2028😀".encode())
    cuts = sorted(data.draw(st.sets(st.integers(0, len(body)), max_size=40)))
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    events = list(sse.events(pieces))

    assert len(events) == body.count(b"data: ")
    assert events == list(sse.events([body]))


@every_api
def test_a_stream_cut_anywhere_before_its_end_is_retried_and_runs_no_call(asker, api):
    body = capture(f"{api}-tool-call")[1]
    closing = {"chat": b'n":"tool_calls"', "responses": b"timings", "messages": b'message_stop"'}

    for end in range(0, body.index(closing[api]), 101):
        failed = replay(asker, f"{api}-tool-call", lambda body, end=end: [body[:end]])
        assert failed.retry, end


def test_an_event_may_span_lines_and_need_not_end_in_a_blank_one():
    assert list(sse.events([b'id: 1\ndata:{"a":\ndata: 1}\n\ndata: {"b": 2}'])) == [
        {"a": 1},
        {"b": 2},
    ]
