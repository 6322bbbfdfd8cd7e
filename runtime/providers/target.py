"""From a model's name to the server that has it."""

import contextlib
import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from byway.runtime.config.layers import Config
from byway.runtime.config.schema import Provider
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.wire import Value

EMBEDDED = "embedded"
# An embedded model's server. It gets its address as it starts, and may be silent for very long.
UNSTARTED = Provider("", stall_seconds=3_600)


class Target(Value, frozen=True):
    """A model and its server."""

    name: str  # PROVIDER/MODEL
    provider: Provider
    key: str = ""
    window: int = 0
    small: bool = False  # It gets the short prompt and few tools.

    @property
    def provider_name(self) -> str:
        return self.name.partition("/")[0]

    @property
    def model(self) -> str:
        return self.name.partition("/")[2]

    @property
    def path(self) -> str:
        return urlsplit(self.provider.base_url).path.rstrip("/")

    def __repr__(self) -> str:
        return f"Target({self.name!r})"  # Never the key.


def resolve(config: Config, name: str = "") -> Target:
    """Look up a model, by default the configured one. This asks no server. Raises Misuse."""
    name = name or chosen_name(config)
    if is_embedded(name):
        from byway.runtime.embedded import models

        window = models.window(name, config)
        return Target(name, UNSTARTED, window=window, small=models.is_small(name))
    provider_name, _, model = name.partition("/")
    if provider_name not in config.settings.providers or not model:
        known = ", ".join((*config.settings.providers, EMBEDDED))
        raise Misuse(say("model.unknown_provider", name=name, known=known))
    provider = provider_of(config, provider_name)
    host = _host(provider.base_url, provider_name)
    key = key_of(config, provider)
    if provider.api_key_env and not key and not is_loopback(host):
        raise Misuse(say("model.no_key", name=name, variable=provider.api_key_env))
    if not (key.isascii() and key.isprintable()):
        raise Misuse(say("model.odd_key", variable=provider.api_key_env))
    return Target(name, provider, key, provider.context_window or provider.models.get(model, 0))


def chosen_name(config: Config) -> str:
    """Return the configured model, or the first one that has a key, or the embedded one."""
    if config.settings.model:
        return config.settings.model
    for name, provider in config.settings.providers.items():
        if provider.models and key_of(config, provider_of(config, name)):
            return f"{name}/{next(iter(provider.models))}"
    from byway.runtime.embedded import models

    return models.DEFAULT


def provider_of(config: Config, name: str) -> Provider:
    """Return a provider's settings, with a key only if the key was meant for its URL."""
    provider = config.settings.providers[name]
    url = keyed_url = env_url = ""
    for layer in config.layers.values():
        table = layer.get("providers", {}).get(name, {})
        url = table.get("base_url", url)
        keyed_url = url if "api_key_env" in table else keyed_url
        env_url = url if "base_url_env" in table else env_url
    if keyed_url and _origin(keyed_url) != _origin(url):
        return replace(provider, api_key_env="")
    # With OPENAI_BASE_URL set, OPENAI_API_KEY is a gateway's key, and OpenAI must not see it.
    if env_url == url and (gateway := config.env.get(provider.base_url_env, "").strip()):
        gateway = gateway.rstrip("/")
        # Anthropic's SDK adds the version itself, so people leave it out of the variable.
        bare = provider.api == "messages" and not gateway.endswith("/v1")
        return replace(provider, base_url=f"{gateway}/v1" if bare else gateway)
    return provider


def key_of(config: Config, provider: Provider) -> str:
    return config.env.get(provider.api_key_env, "").strip()


def is_embedded(name: str) -> bool:
    return name.startswith(f"{EMBEDDED}/")


def is_loopback(host: str) -> bool:
    is_address = host.startswith("127.") and host.replace(".", "").isdigit()
    return is_address or host in ("localhost", "::1", "0.0.0.0")


def _origin(url: str) -> list[str]:
    return url.lower().split("/")[:3]


def _host(base_url: str, provider_name: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(base_url)
        plain = re.fullmatch("[!-~]+", base_url) and "@" not in url.netloc and url.port != 0
        if plain and url.scheme in ("http", "https") and url.hostname:
            return url.hostname
    raise Misuse(say("model.bad_url", provider=provider_name))  # The URL may hold a password.


def remarks(config: Config) -> list[str]:
    """Return what the person should be told about the model when they attach."""
    if is_embedded(name := chosen_name(config)):
        from byway.runtime.embedded import models

        return models.remarks(name, config)
    return []


def question(config: Config) -> str:
    """Return what the person must agree to before the model is first used, if anything."""
    if is_embedded(name := chosen_name(config)):
        from byway.runtime.embedded import models

        return models.question(name, config)
    return ""
