"""One test for each way in which a Chat server is known to differ."""

import re

import pytest

from benchmarks.scripted_model import Error, Shell, Text
from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.values import Usage
from tests.runtime.providers.asking import PICTURE, calls_of, chat, delta, stream

A, B = '{"command":"a"}', '{"command":"b"}'
BOTH = [("shell", A), ("shell", B)]


def call(arguments, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def refusal(message, status=400):
    return Error(status, {"error": {"message": message}})


FRAGMENTS = {
    "interleaved": [
        call(A[:5], "shell", index=0, id="1"),
        call(B[:5], "shell", index=1, id="2"),
        call(A[5:], index=0),
        call(B[5:], index=1),
    ],
    "no index, matched by id": [
        call(A[:5], "shell", id="1"),
        call(B[:5], "shell", id="2"),
        call(A[5:], id="1"),
        call(B[5:], id="2"),
    ],
    "no index, continuing the last": [
        call(A, "shell", id="1"),
        call(B[:5], "shell", id="2"),
        call(B[5:]),
    ],
    "every index is 0": [call(A, "shell", index=0, id="1"), call(B, "shell", index=0, id="2")],
    "no id": [call(A, "shell", index=0), call(B, "shell", index=1)],
    "neither id nor index": [call(A, "shell"), call(B, "shell")],
    "one id for both": [call(A, "shell", index=0, id="x"), call(B, "shell", index=1, id="x")],
    "name and id repeated": [
        call(A[:5], "shell", index=0, id="1"),
        call(A[5:], "shell", index=0, id="1"),
        call(B, "shell", index=1, id="2"),
    ],
    "arguments as objects": [
        call({"command": "a"}, "shell", index=0, id="1"),
        call({"command": "b"}, "shell", index=1, id="2"),
    ],
}


@pytest.mark.parametrize("case", FRAGMENTS)
def test_fragments_become_two_calls_even_if_the_reason_is_stop(asker, case):
    reply = asker.ask(chat(*FRAGMENTS[case], finish="stop"))

    assert calls_of(reply) == BOTH
    _, assistant, *results = asker.next_history()
    assert [c["function"]["arguments"] for c in assistant["tool_calls"]] == [A, B]
    assert len({result["tool_call_id"] for result in results}) == 2


def test_broken_arguments_reach_the_engine_but_are_replayed_as_valid_json(asker):
    reply = asker.ask(chat(call('{"command": "a', "shell", index=0, id="1")))

    assert calls_of(reply) == [("shell", '{"command": "a')]
    assert asker.next_history()[1]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("reason", ["error", "network_error"])
def test_a_finish_reason_that_means_failure_is_retried(asker, reason):
    assert asker.ask(chat(delta(content="hi"), finish=reason)).retry


def test_the_reason_end_means_stop_and_done_may_be_missing(asker):
    reply = asker.ask(stream(delta(content="hi"), delta("end")))

    assert (reply.text, reply.stop) == ("hi", "done")


def test_a_filtered_reply_fails_and_runs_no_call(asker):
    failed = asker.ask(chat(call(A, "shell", index=0), finish="content_filter"))

    assert (failed.error, failed.retry) == (
        "The provider withheld the reply (content_filter).",
        False,
    )


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 7}}, {"prompt_cache_hit_tokens": 7}]
)
def test_usage_after_the_finish_reason_is_read_with_its_cached_tokens(asker, cached):
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2, **cached}}

    assert asker.ask(stream(delta("stop", content="hi"), usage)).usage == Usage(10, 7, 2)


def test_usage_that_never_comes_is_estimated_and_grows_with_the_history(asker):
    first = asker.ask(chat(delta(content="x" * 400))).usage
    asker.say("y" * 4000, PICTURE)
    second = asker.ask(chat(delta(content="ok"))).usage

    assert first.input > 20
    assert 100 <= first.output < 110
    assert 2600 <= second.input - first.input < 2650


def test_comment_lines_are_skipped(asker):
    assert asker.ask(chat(b": OPENROUTER PROCESSING\n\n", delta(content="hi"))).text == "hi"


@pytest.mark.parametrize(
    ("event", "retry"),
    [
        ({"error": {"code": 502, "message": "it broke"}, **delta("error")}, True),
        ({"error": {"code": 400, "message": "it broke"}}, False),
        ({"error": "it broke"}, False),
        (b'error: {"code": 500, "message": "it broke"}\n\n', True),
    ],
)
def test_an_error_inside_a_stream_is_the_outcome(asker, event, retry):
    failed = asker.ask(chat(delta(content="hi"), event))

    assert ("it broke" in failed.error, failed.retry) == (True, retry)


def test_content_may_be_a_list_of_parts_with_thinking_among_them(asker):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    text = {"type": "text", "text": "hi"}

    reply = asker.ask(chat(delta(content=[thinking]), delta(content=[text])))

    assert (reply.text, reply.reasoning) == ("hi", "hm")
    assert asker.next_history()[1]["content"] == [thinking, text]


def test_half_a_character_does_not_fail_the_reply(asker):
    broken = b'data: {"choices": [{"delta": {"content": "a\xd0\\ud83d"}}]}\n\n'

    assert asker.ask(chat(broken)).text.startswith("a")
    assert asker.next_history()[1]["content"] == "a\ufffd?"


def test_the_default_request_is_the_minimum_with_the_system_role(asker):
    asker.ask()

    assert set(asker.sent) == {"model", "stream", "stream_options", "tools", "messages"}
    assert [message["role"] for message in asker.sent["messages"]] == ["system", "user"]


def test_an_empty_assistant_message_is_left_out(asker):
    asker.items.append(ReplyFinished(" \n", stop="interrupted"))
    asker.say("again")

    assert [message["role"] for message in asker.next_history()] == ["user", "user"]
    asker.serve(more='quirks = ["alternating_roles"]')
    assert [message["content"] for message in asker.next_history()[:3]] == [
        "go",
        "(empty)",
        "again",
    ]


def test_mistral_gets_no_unknown_field_short_ids_and_no_user_after_a_tool(asker):
    asker.ask(Shell("a", "b"))
    asker.say("stop that")
    asker.use("mistral/mistral-medium-latest")

    history = asker.next_history()

    assert set(asker.sent) == {"model", "stream", "tools", "messages"}
    assert [m["role"] for m in history] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
        "user",
    ]
    assert all(re.fullmatch("[a-zA-Z0-9]{9}", m["tool_call_id"]) for m in history[2:4])


def test_user_messages_are_merged_once_a_template_objects_even_after_a_restart(asker, model):
    asker.say("and this")

    assert asker.ask(refusal("Conversation roles must alternate", 500), Text("hi")).text == "hi"
    asker.restart()
    asker.say("more")

    assert asker.next_history()[0] == {"role": "user", "content": "go\n\nand this"}
    assert len(model.requests) == 3


def test_a_field_that_the_server_refuses_is_left_out(asker):
    unknown = {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]}

    assert asker.ask(Error(422, unknown), Text("hi")).text == "hi"
    assert "stream_options" not in asker.sent


def test_a_remedy_that_does_not_help_is_tried_once(asker, model):
    model.respond = lambda _: refusal("bad stream_options")

    assert "bad stream_options" in asker.ask().error
    assert len(model.requests) == 2


def test_a_server_that_refuses_tools_is_quoted(asker):
    said = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'

    failed = asker.ask(Error(400, {"object": "error", "message": said}))

    assert (failed.error, failed.retry) == (f"local/scripted answered 400: {said}.", False)


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"reasoning_content": "hm"}, "reasoning_content"),
        ({"reasoning_content": "", "reasoning": "hm"}, "reasoning"),
        ({"reasoning_content": "hm", "reasoning": "hm"}, "reasoning_content"),
    ],
)
def test_reasoning_is_shown_once_and_echoed_under_its_own_name(asker, fields, name):
    asker.ask(chat(delta(**fields), delta(content="hi")))

    assert asker.deltas == [("", "hm"), ("hi", "")]
    assert asker.next_history()[1] == {"role": "assistant", "content": "hi", name: "hm"}


def test_deepseek_always_gets_reasoning_back_if_only_an_empty_one(asker):
    asker.ask(Shell("by another model"))
    asker.use("deepseek/deepseek-flash")
    asker.ask(chat(delta(reasoning_content="hm"), call(A, "shell", index=0, id="1")))

    assert [m["reasoning_content"] for m in asker.next_history()[1::2]] == ["", "hm"]


def test_openrouter_details_are_joined_by_index_and_encrypted_ones_kept_apart(asker):
    asker.use("openrouter/anthropic/claude-opus-5.5")
    asker.effort = "high"
    text = {"type": "reasoning.text", "index": 0}
    secrets = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "xy"]
    details = [text | {"text": "a"}, text | {"text": "b"}, text | {"signature": "s"}, *secrets]

    asker.ask(chat(*(delta(reasoning_details=[detail]) for detail in details), delta(content="hi")))

    joined = text | {"text": "ab", "signature": "s"}
    assert asker.next_history()[1]["reasoning_details"] == [joined, *secrets]
    assert asker.sent["reasoning"] == {"effort": "high"}
    assert asker.sent["cache_control"] == {"type": "ephemeral"}


def test_gemini_gets_its_signature_back_and_a_placeholder_for_another_models_call(asker):
    asker.ask(Shell("by another model"))
    asker.use("gemini/gemini-pro-latest")
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    asker.ask(chat(call(A, "shell", id="1"), delta(tool_calls=[signed])))

    calls = [message["tool_calls"][0] for message in asker.next_history()[1::2]]

    signatures = [c["extra_content"]["google"]["thought_signature"] for c in calls]
    assert signatures == ["skip_thought_signature_validator", "sig"]


def test_the_output_cap_goes_by_the_name_that_the_server_wants(asker, model):
    asker.serve(more="max_output_tokens = 99")

    asker.ask(refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))

    caps = [{k: v for k, v in r.json.items() if k.startswith("max")} for r in model.requests]
    assert caps == [{"max_tokens": 99}, {"max_completion_tokens": 99}]


def test_a_results_image_follows_all_the_results(asker):
    first, second = asker.ask(Shell("a", "b")).calls
    asker.items[2:] = [ToolFinished(first, "a.png", images=(PICTURE,)), ToolFinished(second, "b")]

    *_, last = history = asker.next_history()

    assert [message["role"] for message in history[2:]] == ["tool", "tool", "user"]
    assert last["content"][1]["image_url"] == {"url": "data:image/png;base64,aGVsbG8="}


def test_an_image_that_the_model_cannot_take_does_not_end_the_conversation(asker):
    asker.say("look", PICTURE)

    reply = asker.ask(refusal("image input is not supported - hint: provide the mmproj", 500))

    assert reply.text == "ok"
    assert "An image was left out" in asker.sent["messages"][-1]["content"]
    assert ["refused an image" in remark.text for remark in asker.shown] == [True]


def test_a_providers_own_fields_are_added(asker):
    asker.serve(more='quirks = ["cache_key"]\nbody = { "Top-K" = 2 }')

    asker.ask()

    assert (asker.sent["Top-K"], asker.sent["prompt_cache_key"]) == (2, "key")
