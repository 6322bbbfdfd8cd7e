import time
from email.utils import formatdate

import pytest

from benchmarks.scripted_model import Error, Raw
from tests.runtime.providers.asking import chat, delta, every_api, stream


def error(status, message, headers=None, **fields):
    return Error(status, {"error": {"message": message, **fields}}, headers or {})


@pytest.mark.parametrize("status", [400, 401, 404, 408, 409, 422, 429, 500, 503, 529])
def test_only_a_passing_status_is_retried(asker, status):
    assert asker.ask(Error(status)).retry == (status in (408, 409, 429) or status >= 500)


def test_the_server_may_say_whether_to_retry(asker):
    assert asker.ask(error(400, "no", {"x-should-retry": "true"})).retry
    assert not asker.ask(error(500, "no", {"X-Should-Retry": "false"})).retry


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"Retry-After": "9"}, 9),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "-1"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_the_servers_wait_is_passed_on(asker, headers, seconds):
    assert asker.ask(error(429, "slow down", headers)).retry_after == seconds


def test_a_wait_may_be_a_date(asker):
    later = formatdate(time.time() + 3600, usegmt=True)

    assert 3000 < asker.ask(error(503, "later", {"retry-after": later})).retry_after <= 3600


OVERFLOWS = {
    "OpenAI": (error(400, "Too long.", code="context_length_exceeded"), 0),
    "OpenAI, in a stream": (stream({"error": {"message": "Input exceeds the context window"}}), 0),
    "Anthropic": (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), 200_000),
    "Anthropic, in bytes": (error(413, "Too big.", type="request_too_large"), 0),
    "llama.cpp, once": (error(500, "no", type="exceed_context_size_error", n_ctx=8192), 8192),
    "vLLM": (Error(400, {"message": "This model's maximum context length is 4096 tokens."}), 4096),
    "LM Studio": (
        Error(400, {"error": "The tokens to keep is greater than the context length"}),
        0,
    ),
    "OpenRouter": (error(400, "This endpoint's maximum context length is 65536 tokens."), 65_536),
    "Mistral": (error(400, "too large for model with 32768 maximum context length"), 32_768),
    "Gemini": (
        error(
            400, "The input token count (9999) exceeds the maximum number of tokens allowed (8192)"
        ),
        8192,
    ),
}


@pytest.mark.parametrize("server", OVERFLOWS)
def test_each_servers_overflow_is_recognised_and_not_retried(asker, server):
    step, window = OVERFLOWS[server]

    failed = asker.ask(step)

    assert (failed.overflow, failed.retry, failed.window) == (True, False, window)


@every_api
def test_a_prompt_past_the_scripted_models_window_overflows(asker, model, api):
    asker.serve(api)
    model.window = 1000
    asker.say("x" * 4000)

    assert asker.ask().overflow


def test_a_rate_limit_that_speaks_of_length_or_quota_is_only_a_rate_limit(asker):
    said = "Quota exceeded for tokens per minute. Reduce the length of the messages, or wait."

    failed = asker.ask(Error(429, [{"error": {"message": said}}]))

    assert (failed.retry, failed.overflow) == (True, False)
    assert failed.error == f"local/scripted answered 429: {said}"


@pytest.mark.parametrize(
    ("step", "said", "advice"),
    [
        (error(401, "Wrong key sk-secret"), "Wrong key [key].", "Check the key in MY_KEY."),
        (error(400, "API key not valid"), "API key not valid.", "Check the key in MY_KEY."),
        (error(429, "Spent", code="insufficient_quota"), "Spent.", "billing"),
        (error(402, "Pay"), "Pay.", "billing"),
        (error(404, "No such thing"), "No such thing.", "/model local"),
        (error(400, "Model Not Exist"), "Model Not Exist.", "/model local"),
        (
            error(400, "Bad reasoning_effort"),
            "Bad reasoning_effort.",
            "/model local/scripted default",
        ),
    ],
)
def test_a_lasting_failure_gives_the_servers_words_and_the_next_step(asker, step, said, advice):
    asker.serve(more='api_key_env = "MY_KEY"')
    asker.env["MY_KEY"] = "sk-secret"

    failed = asker.ask(step)

    assert not failed.retry
    assert advice in failed.error.partition(said)[2]


def test_a_placeholder_key_is_hidden_only_where_it_stands_alone(asker):
    asker.serve(more='api_key_env = "MY_KEY"')
    asker.env["MY_KEY"] = "e"

    assert "never seen: [key]." in asker.ask(error(401, "never seen: e")).error


def test_a_gateways_page_is_reduced_to_its_title(asker):
    page = b"<html><title>502 Bad Gateway</title>" + b"<p>filler</p>" * 20_000

    assert asker.ask(Error(502, page)).error == "local/scripted answered 502: 502 Bad Gateway."


@every_api
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (Raw(b"<html>Sign in to this network</html>"), "Sign in to this network"),
        (Raw(b'{\n  "error": "Unexpected endpoint"\n}'), "Unexpected endpoint"),
        (stream([1, 2]), "api setting"),
    ],
)
def test_an_answer_that_is_no_reply_fails_at_once(asker, api, step, expected):
    asker.serve(api)

    failed = asker.ask(step)

    assert (expected in failed.error, failed.retry) == (True, False)


def test_values_of_the_wrong_type_never_reach_the_rollout(asker):
    call = {"id": 7, "function": {"name": "shell", "arguments": None}}

    reply = asker.ask(chat(delta(content=5, tool_calls=[call])))

    assert (reply.text, type(reply.calls[0].id), reply.calls[0].arguments) == ("", str, "{}")
