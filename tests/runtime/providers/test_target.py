import pytest

from benchmarks.scripted_model import Error, ScriptedModel
from byway.runtime.embedded import models
from byway.runtime.errors import Misuse
from byway.runtime.providers import target
from tests.runtime.providers.asking import every_api

HOSTED = ("openai", "anthropic", "openrouter", "deepseek", "gemini", "mistral")


@pytest.mark.parametrize("provider", HOSTED)
def test_a_key_alone_chooses_its_providers_model(asker, provider):
    asker.env |= {"OPENAI_API_KEY": " ", f"{provider.upper()}_API_KEY": "secret\r\n"}

    found = target.resolve(asker.config)

    assert (found.provider_name, found.key) == (provider, "secret")
    assert found.provider.base_url.startswith("https://")
    assert "secret" not in repr(found)


def test_with_no_key_the_embedded_model_is_used(asker):
    found = target.resolve(asker.config)

    assert (found.name, found.small) == (models.DEFAULT, True)
    assert found.name in target.remarks(asker.config)[0]


@pytest.mark.parametrize("provider", ["ollama", "llamacpp", "vllm", "lmstudio"])
def test_a_local_preset_needs_no_key(asker, provider):
    assert target.resolve(asker.config, f"{provider}/a/b:c").model == "a/b:c"


@pytest.mark.parametrize(
    ("name", "env", "expected"),
    [
        ("gpt", {}, "PROVIDER/NAME"),
        ("openai/", {}, "PROVIDER/NAME"),
        ("openai/gpt", {}, "OPENAI_API_KEY is not set"),
        ("openai/gpt", {"OPENAI_API_KEY": "secret\nX-Evil: 1"}, "line break"),
        ("openai/gpt", {"OPENAI_BASE_URL": "localhost:8080"}, "must look like"),
        ("openai/gpt", {"OPENAI_BASE_URL": "http://me:secret@localhost"}, "must look like"),
        ("openai/gpt", {"OPENAI_BASE_URL": "http://localhost:port"}, "must look like"),
    ],
)
def test_a_mistake_is_named_without_showing_a_secret(asker, name, env, expected):
    asker.env |= env

    with pytest.raises(Misuse, match=expected) as raised:
        target.resolve(asker.config, name)

    assert "secret" not in str(raised.value)


@every_api
def test_the_key_is_sent_to_its_own_provider(asker, model, api):
    asker.serve(api, 'api_key_env = "MY_KEY"', url=f"{model.url}/")
    asker.env["MY_KEY"] = "secret"

    asker.ask()

    headers = model.requests[0].headers
    assert headers["authorization"] == "Bearer secret"
    assert ("x-api-key" in headers) == ("anthropic-version" in headers) == (api == "messages")


def test_a_presets_key_does_not_follow_a_changed_base_url(asker, model):
    asker.env["ANTHROPIC_API_KEY"] = "secret"
    asker.use("anthropic/claude")

    failed = asker.ask(Error(401))
    asker.ask()

    assert "secret" not in str([request.headers for request in model.requests + model.lookups])
    assert "api_key_env" in failed.error


def test_naming_the_variable_beside_the_new_url_sends_the_key(asker, model):
    asker.env["OPENAI_API_KEY"] = "secret"
    asker.configure(f'[providers.openai]\nbase_url = "{model.url}"\napi_key_env = "OPENAI_API_KEY"')

    assert target.resolve(asker.config).key == "secret"


@pytest.mark.parametrize(("provider", "path"), [("OPENAI", "/v1"), ("ANTHROPIC", "")])
def test_a_gateways_key_goes_to_the_gateway(asker, provider, path):
    asker.env |= {f"{provider}_API_KEY": "k", f"{provider}_BASE_URL": f"https://gateway.test{path}"}

    found = target.resolve(asker.config)

    assert (found.provider.base_url, found.key) == ("https://gateway.test/v1", "k")


def test_a_redirect_is_not_followed(asker):
    with ScriptedModel() as elsewhere:
        location = f"{elsewhere.url}/chat/completions"

        failed = asker.ask(Error(307, b"", {"Location": location}))

    assert (elsewhere.requests, failed.retry) == ([], False)
    assert location in failed.error
