import pytest
from msgspec.structs import replace

from benchmarks.scripted_model import Error, Shell
from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.values import Tool, Usage
from tests.runtime.providers.asking import PICTURE, SHELL, calls_of, stream

THINKING = {"type": "thinking", "thinking": "", "signature": "sig"}
REDACTED = {"type": "redacted_thinking", "data": "secret"}
TEXT = {"type": "text", "text": "Looking."}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "shell", "input": {"command": "ls"}}


@pytest.fixture(autouse=True)
def anthropic(asker):
    asker.use("anthropic/claude-opus-5-6")


def reply(*blocks, reason="end_turn", **usage):
    return stream(
        {"type": "message_start", "message": {"usage": usage}},
        *(
            {"type": "content_block_start", "index": index, "content_block": block}
            for index, block in enumerate(blocks)
        ),
        {"type": "an_event_of_the_future"},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    )


def test_a_request_asks_for_caching_and_adaptive_thinking_and_sets_no_sampling(asker):
    asker.effort = "xhigh"

    asker.ask()

    assert {k: v for k, v in asker.sent.items() if k not in ("tools", "messages")} == {
        "model": "claude-opus-5-6",
        "stream": True,
        "max_tokens": 64_000,
        "thinking": {"type": "adaptive", "display": "summarized"},
        "output_config": {"effort": "xhigh"},
        "cache_control": {"type": "ephemeral"},
        "system": "Be brief.",
    }


def test_an_older_model_gets_a_thinking_budget(asker):
    asker.effort = "medium"

    asker.ask(
        Error(400, {"error": {"message": "adaptive thinking is not supported on this model"}})
    )

    assert asker.sent["thinking"] == {"type": "enabled", "budget_tokens": 8192}
    assert "output_config" not in asker.sent


def test_a_server_with_no_room_for_a_long_reply_is_asked_for_a_short_one(asker):
    said = "'max_tokens' is too large: 32000. This model's maximum context length is 8192 tokens."

    assert asker.ask(Error(400, {"error": {"message": said}})).text == "ok"
    assert asker.sent["max_tokens"] == 4096


def test_blocks_are_replayed_untouched_and_in_order_apart_from_blank_text(asker):
    read = asker.ask(reply(THINKING, TEXT, REDACTED, TEXT | {"text": ""}, CALL))

    assert (read.text, calls_of(read)) == ("Looking.", [("shell", '{"command":"ls"}')])
    assert asker.next_history()[1]["content"] == [THINKING, TEXT, REDACTED, CALL]


def test_the_context_counts_cache_reads_and_writes(asker):
    step = reply(TEXT, input_tokens=1, cache_read_input_tokens=20, cache_creation_input_tokens=300)

    assert asker.ask(step).usage == Usage(321, 20, 5)


def test_results_share_the_very_next_message_and_an_error_takes_only_text(asker):
    good, bad = asker.ask(Shell("a", "b")).calls
    asker.items[2:] = [
        ToolFinished(good, "a.png", images=(PICTURE,)),
        ToolFinished(bad, "", ok=False, images=(PICTURE,)),
    ]
    asker.say("and then?")

    *_, results, question = asker.next_history()

    first, second = results["content"]
    assert [block["type"] for block in first["content"]] == ["text", "image"]
    assert (second["content"], second["is_error"]) == ("(empty)", True)
    assert question["content"] == [{"type": "text", "text": "and then?"}]


def test_a_union_at_the_root_of_a_schema_is_flattened(asker):
    branches = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]
    asker.prefix = replace(asker.prefix, tools=(SHELL, Tool("either", "", {"oneOf": branches})))

    asker.ask()

    assert asker.sent["tools"][1]["input_schema"] == {
        "type": "object",
        "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
    }


@pytest.mark.parametrize(
    ("reason", "stop"),
    [
        ("tool_use", "done"),
        ("stop_sequence", "done"),
        ("unheard_of", "done"),
        ("max_tokens", "length"),
    ],
)
def test_stop_reasons_that_keep_the_reply(asker, reason, stop):
    assert asker.ask(reply(TEXT, reason=reason)).stop == stop


@pytest.mark.parametrize(
    ("reason", "retry", "overflow"),
    [
        ("refusal", False, False),
        ("schema_enforcement_failed", True, False),
        ("model_context_window_exceeded", False, True),
    ],
)
def test_stop_reasons_that_discard_the_reply_and_its_calls(asker, reason, retry, overflow):
    failed = asker.ask(reply(CALL, reason=reason))

    assert (failed.retry, failed.overflow) == (retry, overflow)


def test_a_paused_reply_is_sent_back_and_goes_on(asker):
    read = asker.ask(reply(TEXT, reason="pause_turn"), reply(CALL))

    assert asker.sent["messages"][-1] == {"role": "assistant", "content": [TEXT]}
    assert (read.text, len(read.calls), read.usage.output) == ("Looking.", 1, 10)


@pytest.mark.parametrize("kind", ["overloaded_error", "api_error"])
def test_a_passing_error_inside_the_stream_is_retried(asker, kind):
    assert asker.ask(stream({"type": "error", "error": {"type": kind, "message": "Sorry"}})).retry
