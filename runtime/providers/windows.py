"""Asking a server how many tokens its model can hold."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from byway.runtime.errors import Refusal
from byway.runtime.providers import api, sse
from byway.runtime.providers.api import Failure, Json
from byway.runtime.providers.route import Route
from byway.runtime.providers.target import Target
from byway.runtime.providers.transport import Transport

LOOKUP_SECONDS = 5.0
PATIENCE_SECONDS = 1.0
# In the lists of OpenRouter, vLLM, Mistral, Anthropic and Groq.
WINDOW_FIELDS = (
    "context_length",
    "max_model_len",
    "max_context_length",
    "max_input_tokens",
    "context_window",
)
ODD_ANSWERS = (Failure, Refusal, AttributeError, LookupError, TypeError, ValueError)

Get = Callable[[str], Any]  # From a path to its JSON.


class Lookup:
    """Asks beside a request, on a connection of its own, so that the reply need not wait."""

    def __init__(self, target: Target, route: Route) -> None:
        self._window, self._patience = 0, PATIENCE_SECONDS
        self._thread = threading.Thread(target=self._ask, args=(target, route), daemon=True)
        self._thread.start()

    def _ask(self, target: Target, route: Route) -> None:
        self._window = window_of(target, route, target.provider.window_from)

    def result(self) -> int:
        """Return the window, or 0. Only the first call waits, and only briefly."""
        self._thread.join(self._patience)
        self._patience = 0
        return self._window


def window_of(target: Target, route: Route, source: str) -> int:
    """Return the window in force, or 0 if the server does not tell."""
    with contextlib.suppress(*ODD_ANSWERS):
        window = SOURCES[source](target, _getter(target, route))
        return max(int(window or 0), 0)
    return 0


def names_at(target: Target, route: Route) -> list[str]:
    """Return the models that a server offers. Raises Failure."""
    listed = _getter(target, route)(f"{target.path}/models")
    with contextlib.suppress(*ODD_ANSWERS):
        return [str(entry["id"]).removeprefix("models/") for entry in listed["data"]]
    return []


def _getter(target: Target, route: Route) -> Get:
    headers = api.load(target.provider.api).headers(target.key)

    def get(path: str) -> Any:
        with (
            contextlib.closing(Transport()) as transport,
            transport.request(route, path, headers, None, LOOKUP_SECONDS) as blocks,
        ):
            return sse.parse(b"".join(blocks))

    return get


def _root(target: Target) -> str:
    return target.path.removesuffix("/v1")


def _stated(entry: Json) -> Any:
    return next(filter(None, map(entry.get, WINDOW_FIELDS)), 0)


def _from_list(target: Target, get: Get) -> Any:
    entries = get(f"{target.path}/models")["data"]
    named = [e for e in entries if target.model in (e["id"], *(e.get("aliases") or ()))]
    (entry,) = named[:1] or entries  # llama.cpp answers to any name with its one model.
    if entry.get("owned_by") != "llamacpp":
        return _stated(entry)
    # Not n_ctx_train, which is what the model could hold.
    window = (entry.get("meta") or {}).get("n_ctx")
    return window or get(f"{_root(target)}/props")["default_generation_settings"]["n_ctx"]


def _from_entry(target: Target, get: Get) -> Any:
    return _stated(get(f"{target.path}/models/{quote(target.model, safe='')}"))


def _from_ollama(target: Target, get: Get) -> Any:
    """Ask about the loaded model. /api/show would give only the most that it could hold."""
    names = (target.model.lower(), f"{target.model.lower()}:latest")
    loaded = get(f"{_root(target)}/api/ps")["models"]
    return next((m["context_length"] for m in loaded if m["name"].lower() in names), 0)


def _from_lm_studio(target: Target, get: Get) -> Any:
    for model in get(f"{_root(target)}/api/v1/models")["models"]:
        for instance in model.get("loaded_instances") or ():
            if target.model in (instance.get("id"), model.get("key")):
                return instance["config"]["context_length"]
    return 0


SOURCES: dict[str, Callable[[Target, Get], Any]] = {
    "list": _from_list,
    "entry": _from_entry,
    "ollama": _from_ollama,
    "lmstudio": _from_lm_studio,
}
