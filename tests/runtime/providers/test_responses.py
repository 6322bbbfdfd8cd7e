import pytest

from benchmarks.scripted_model import Error
from byway.runtime.conversation.values import Usage
from tests.runtime.providers.asking import calls_of, stream

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "secret"}
MESSAGE = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
}
CALL = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "call_1",
    "name": "shell",
    "arguments": '{"command": "ls"}',
    "status": "completed",
}


@pytest.fixture(autouse=True)
def openai(asker):
    asker.use("openai/gpt-6.2-sol")


def reply(*items, last="completed", **response):
    events = [
        {"type": f"response.output_item.{stage}", "item": item if stage == "done" else partial}
        for item in items
        for partial in [{"type": item["type"], "id": item["id"]}]
        for stage in ("added", "done")
    ]
    return stream(*events, {"type": f"response.{last}", "response": response})


def test_openai_is_asked_through_responses_with_no_state_an_effort_and_a_cache_key(asker, model):
    asker.ask()

    assert model.requests[0].path == "/v1/responses"
    assert (asker.sent["store"], asker.sent["prompt_cache_key"]) == (False, "key")
    assert asker.sent["reasoning"] == {"effort": "medium", "summary": "auto"}
    assert [(tool["name"], tool["strict"]) for tool in asker.sent["tools"]] == [("shell", False)]


def test_items_are_replayed_exactly_as_they_were_closed(asker):
    usage = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}}

    read = asker.ask(reply(REASONING, MESSAGE, CALL, usage=usage))

    assert (read.text, calls_of(read)) == ("Looking.", [("shell", CALL["arguments"])])
    assert read.usage == Usage(9, 4, 2)
    result = {"type": "function_call_output", "call_id": "call_1", "output": "out"}
    assert asker.next_history()[1:] == [REASONING, MESSAGE, CALL, result]


def test_encrypted_reasoning_that_comes_only_at_the_end_is_kept(asker):
    asker.ask(reply(REASONING | {"encrypted_content": None}, CALL, output=[REASONING, CALL]))

    assert asker.next_history()[1] == REASONING


def test_reasoning_with_no_item_after_it_is_not_replayed(asker):
    cut = {"reason": "max_output_tokens"}

    read = asker.ask(reply(MESSAGE, REASONING, last="incomplete", incomplete_details=cut))

    assert read.stop == "length"
    assert asker.next_history()[1:] == [MESSAGE]


def test_after_an_edit_items_lose_their_reasoning_and_ids_but_keep_their_phase(asker):
    asker.ask(reply(REASONING, MESSAGE, CALL))
    asker.edited_at = len(asker.items)

    _, message, call, _ = asker.next_history()

    assert (message["content"], message["phase"], call["call_id"]) == (
        "Looking.",
        "commentary",
        "call_1",
    )
    assert "id" not in message | call


@pytest.mark.parametrize(("code", "retry"), [("server_error", True), ("invalid_prompt", False)])
def test_a_failed_response_or_an_error_event_gives_its_message(asker, code, retry):
    error = {"code": code, "message": "No."}

    for step in (reply(last="failed", error=error), stream({"type": "error", **error})):
        failed = asker.ask(step)
        assert (failed.error, failed.retry) == ("openai/gpt-6.2-sol failed: No.", retry)


@pytest.mark.parametrize(
    ("message", "reasoning"),
    [
        ("Unsupported parameter: 'reasoning.effort' is not supported with this model.", None),
        (
            "Your organization must be verified to generate reasoning summaries.",
            {"effort": "medium"},
        ),
    ],
)
def test_reasoning_that_the_model_or_account_lacks_is_not_asked_for(asker, message, reasoning):
    assert asker.ask(Error(400, {"error": {"message": message}})).text == "ok"
    assert asker.sent.get("reasoning") == reasoning
