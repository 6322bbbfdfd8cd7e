"""/model and /submodel."""

import contextlib
from collections.abc import Iterator

from byway.runtime.commands.invocation import Invocation
from byway.runtime.config.layers import Config
from byway.runtime.conversation.events import SettingsChanged
from byway.runtime.embedded import models as embedded
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Choice, Done
from byway.runtime.providers import failures, target, windows
from byway.runtime.providers.api import Failure
from byway.runtime.providers.route import route_to

DEFAULT = "default"  # As an effort, the provider's own. As a sub-model, the main model.
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", DEFAULT)


def choose(call: Invocation) -> Done:
    config = call.config
    current, effort = target.chosen_name(config), config.settings.effort
    name, _, last = call.argument.rpartition(" ")
    if last.lower() in EFFORTS:
        name, effort = name.strip() or current, last.lower().removeprefix(DEFAULT)
    elif choices := _picker(call, "/model", current):
        return Done(_describe(current, effort), choices=choices)
    else:
        name = call.argument
    name = _checked(config, name)
    call.record(SettingsChanged({"model": name, "effort": effort}))
    return Done(_describe(name, effort), warnings=_warnings(call, name))


def choose_submodel(call: Invocation) -> Done:
    current = call.config.settings.submodel
    if choices := _picker(call, "/submodel", current):
        same = Choice(DEFAULT, f"/submodel {DEFAULT}", say("model.same"), current=not current)
        return Done(_describe_submodel(current), choices=(same, *choices))
    name = "" if call.argument.lower() == DEFAULT else _checked(call.config, call.argument)
    call.record(SettingsChanged({"submodel": name}))
    return Done(_describe_submodel(name), warnings=_warnings(call, name))


def _describe(name: str, effort: str) -> str:
    return say("model.current_with_effort" if effort else "model.current", name=name, effort=effort)


def _describe_submodel(name: str) -> str:
    return say("model.current_submodel" if name else "model.same_submodel", name=name)


def _warnings(call: Invocation, name: str) -> tuple[str, ...]:
    remarks = embedded.remarks(name, call.config) if target.is_embedded(name) else []
    return (*remarks, say("mode.next_turn")) if call.state.turn else tuple(remarks)


def _checked(config: Config, name: str) -> str:
    """Return a model's full name. Raises Misuse if no turn could run with it."""
    if target.is_embedded(name):
        embedded.source_of(name, config.env, config.cwd)  # Its path may hold spaces.
    elif len(name.split()) > 1:
        raise Misuse(say("model.usage", efforts=", ".join(EFFORTS)))
    elif "/" not in name:
        name = next((full for full in _known(config) if full.partition("/")[2] == name), name)
    return target.resolve(config, name).name


def _picker(call: Invocation, command: str, current: str) -> tuple[Choice, ...]:
    """Return what to choose from, unless the argument already names a model."""
    config, provider = call.config, call.argument.removesuffix("/")
    servers = []
    if not call.argument:
        servers = list(_usable(config))
        names = [name for name in _known(config) if name.partition("/")[0] in servers]
        names = list(dict.fromkeys(filter(None, (current, *names, *embedded.choices()))))
    elif provider in (*config.settings.providers, target.EMBEDDED):
        names = _listed_by(config, provider)
    else:
        return ()
    models = (Choice(name, f"{command} {name}", current=name == current) for name in names)
    more = (Choice(f"{name}/…", f"{command} {name}", say("model.browse")) for name in servers)
    return (*models, *more)


def _known(config: Config) -> list[str]:
    providers = config.settings.providers.items()
    return [f"{name}/{model}" for name, p in providers for model in p.models] + embedded.choices()


def _usable(config: Config) -> Iterator[str]:
    """Yield the providers that have a key, or need none. No server is asked."""
    for name in config.settings.providers:
        with contextlib.suppress(Misuse):
            yield target.resolve(config, f"{name}/…").provider_name


def _listed_by(config: Config, provider: str) -> list[str]:
    if provider == target.EMBEDDED:
        return embedded.choices()
    server = target.resolve(config, f"{provider}/…")
    try:
        names = windows.names_at(server, route_to(server.provider.base_url, config.env, config.cwd))
    except Failure as failure:
        if failure.status != 404:
            raise Refusal(failures.explain(failure, server).error) from None
        names = []
    if not names:
        raise Refusal(say("model.none_listed", provider=provider))
    return [f"{provider}/{name}" for name in sorted(names)]
