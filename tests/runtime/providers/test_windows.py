import pytest

from tests.harness import until
from tests.runtime.providers.asking import chat, delta

LLAMA = {"id": "model.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131_072}}
OTHER = {"id": "other", "context_length": 1}


def listing(*entries):
    return {"/v1/models": {"data": entries}}


SERVERS = {
    "anthropic/m": {"/v1/models/m": {"max_input_tokens": 5000}},
    "llamacpp/m": listing(LLAMA | {"meta": {"n_ctx": 5000, "n_ctx_train": 131_072}}),
    "llamacpp/old": listing(LLAMA) | {"/props": {"default_generation_settings": {"n_ctx": 5000}}},
    "ollama/m": {"/api/ps": {"models": [{"name": "m:latest", "context_length": 5000}]}},
    "vllm/m": listing(OTHER, {"id": "m", "max_model_len": 5000}),
    "lmstudio/m": {
        "/api/v1/models": {
            "models": [
                {"key": "other", "loaded_instances": []},
                {"key": "m", "loaded_instances": [{"id": "m", "config": {"context_length": 5000}}]},
            ]
        }
    },
    "openrouter/a/m": listing(OTHER, {"id": "a/m", "context_length": 5000}),
    "mistral/m": listing(OTHER, {"id": "m-1", "aliases": ["m"], "max_context_length": 5000}),
}


@pytest.mark.parametrize("name", SERVERS)
def test_the_window_is_learnt_from_each_server_after_the_request_is_out(asker, model, name):
    model.documents = SERVERS[name]
    asker.use(name)

    assert until(lambda: asker.ask().window) == 5000  # A slow answer comes with a later reply.
    assert model.requests[0].arrived < model.lookups[0].arrived


@pytest.mark.parametrize("listed", [b"<html>", [], {"data": [OTHER, OTHER]}, {"data": [{"id": 1}]}])
def test_a_server_that_does_not_tell_is_asked_only_once(asker, model, listed):
    model.documents = {"/v1/models": listed}

    assert [asker.ask().window, asker.ask().window] == [0, 0]
    assert len(until(lambda: model.lookups)) == 1


def test_a_window_that_is_known_or_cannot_be_had_is_not_asked_for(asker, model):
    asker.serve(more="context_window = 9000")
    asker.ask()
    for name in ("openai/unlisted", "gemini/unlisted", "deepseek/deepseek-flash"):
        asker.use(name)
        asker.ask()

    assert (len(model.requests), model.lookups) == (4, [])


def ollama_read(tokens, written=5):
    usage = {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": written}}
    return chat(
        delta("stop", content="hi") | {"system_fingerprint": "fp_ollama"}, usage, finish=None
    )


@pytest.fixture
def ollama(asker, model):
    """Under another name and with a hopeful setting, as people configure it."""
    model.documents = {"/api/ps": {"models": [{"name": "scripted", "context_length": 4096}]}}
    asker.serve(more="context_window = 32768")
    return asker


@pytest.mark.parametrize(
    ("characters", "step"),
    [
        (20_000, ollama_read(3500)),
        (12_000, ollama_read(300)),
        (12_000, ollama_read(4000)),
        (100, ollama_read(100, written=4000)),
    ],
    ids=["plainly too long", "a message was dropped", "dense text", "the reply pushed it out"],
)
def test_a_prompt_that_ollama_cut_is_an_overflow(ollama, characters, step):
    ollama.say("x" * characters)

    failed = ollama.ask(step)

    assert (failed.overflow, failed.window) == (True, 4096)
    assert "OLLAMA_CONTEXT_LENGTH" in failed.error


def test_text_that_is_mostly_padding_is_not_mistaken_for_a_cut(ollama):
    ollama.say(f"a{' ' * 12_000}b{'-' * 12_000}")

    assert ollama.ask(ollama_read(450)).text == "hi"


def test_a_prompt_that_ollama_would_cut_is_not_sent_until_the_window_is_raised(ollama, model):
    ollama.say("x" * 8000)
    assert ollama.ask(ollama_read(1900)).window == 4096
    ollama.say("x" * 10_000)

    assert ollama.ask().overflow
    assert len(model.requests) == 1

    model.documents["/api/ps"]["models"][0]["context_length"] = 32_768
    assert ollama.ask(ollama_read(4400)).window == 32_768
