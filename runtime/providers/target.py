"""From a model's name to the server that has it."""

from byway.runtime.config.layers import Config
from byway.runtime.config.schema import Provider
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.wire import Value


class Target(Value, frozen=True):
    """A model and its server."""

    name: str  # PROVIDER/MODEL
    provider: Provider
    key: str = ""
    window: int = 0
    small: bool = False  # It gets the short prompt and few tools.

    @property
    def model(self) -> str:
        return self.name.partition("/")[2]


def resolve(config: Config, name: str = "") -> Target:
    """Look up a model, by default the configured one. This does no I/O. Raises Misuse."""
    name = name or config.settings.model
    provider_name, _, model = name.partition("/")
    provider = config.settings.providers.get(provider_name)
    if provider is None or not model:
        known = ", ".join(config.settings.providers)
        raise Misuse(say("model.unknown_provider", name=name, known=known))
    key = config.env.get(provider.api_key_env, "").strip()
    return Target(name, provider, key, provider.context_window)


def remarks(config: Config) -> list[str]:
    """Return what the person should be told about the model when they attach."""
    return []


def question(config: Config) -> str:
    """Return what the person must agree to before the model is first used, if anything."""
    return ""
