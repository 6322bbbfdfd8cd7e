"""How a thread's model client uses an embedded model."""

import re
from collections.abc import Callable
from typing import Any

from byway.runtime import i18n, shipped
from byway.runtime.config.layers import Config
from byway.runtime.embedded import models
from byway.runtime.embedded.messages import ModelReported, ServeModel
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.link import Link
from byway.runtime.protocol.replies import Progressed, Remarked

ROLE, ADDRESS = "model-server", "model"

_PASSED_ON = re.compile(
    r"HOME|PATH|XDG_CACHE_HOME|LD_LIBRARY_PATH|(HF|SSL_CERT|GGML|CUDA|OMP)_.*"
    r"|(?i:(https?|all|no)_proxy)"
)
# The first character of what ChatML, Llama, DeepSeek, Gemma and Mistral use to end a message.
_CONTROL_TOKEN = re.compile(r"<(?=[|｜][\w▁]+[|｜]>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


def serve(
    name: str, config: Config, link: Link, cancelled: Callable[[], bool] = lambda: False
) -> tuple[str, str]:
    """Wait until the model is downloaded and loaded, and return its base URL and key.

    Call it before each request. A download stops soon after the last caller has `cancelled`.
    """
    question = ServeModel(
        models.source_of(name, config.env, config.cwd),
        models.window(name, config),
        config.settings.embedded.idle_seconds,
        i18n.current(),
        {key: value for key, value in config.env.items() if _PASSED_ON.fullmatch(key)},
    )
    shown: Progressed | None = None
    try:
        while (report := _ask(link, question)).progress:
            if cancelled():
                raise Refusal(say("embedded.cancelled"))
            if shown and shown.label != report.progress.label:
                _close_bar(link, shown)
            link.show(shown := report.progress)
    finally:
        _close_bar(link, shown)
    if report.error:
        raise Refusal(report.error)
    if report.remark:
        link.show(Remarked(report.remark))
    return f"{report.url}/v1", report.key


def _close_bar(link: Link, shown: Progressed | None) -> None:
    if shown:
        link.show(Progressed(shown.label, shown.total, shown.total))


def _ask(link: Link, question: ServeModel) -> ModelReported:
    try:
        return link.ask(ROLE, ADDRESS, question, ModelReported)
    except Refusal:  # The question may have reached an idle server just as it left.
        return link.ask(ROLE, ADDRESS, question, ModelReported)


def request_fields(name: str, is_main: bool) -> dict[str, Any]:
    """Return what to add to a Chat request. Main has its own slot, so it keeps its cache."""
    fields = shipped.table("embedded")["requests"]["small" if models.is_small(name) else "gguf"]
    return {"id_slot": 0 if is_main else 1, **fields}


def clean(name: str, text: str) -> str:
    """Break up control tokens with a space: llama.cpp would obey them wherever they stand."""
    return _CONTROL_TOKEN.sub(r"\g<0> ", text)
