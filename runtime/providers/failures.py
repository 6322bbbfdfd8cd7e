"""What follows from a failed request: another form of it, a wait, a compaction, or advice."""

import contextlib
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from byway.runtime import shipped
from byway.runtime.conversation.signals import ModelFailed
from byway.runtime.i18n import say
from byway.runtime.providers.api import Failure, PassingFailure, Quirks, as_text
from byway.runtime.providers.target import Target

MESSAGE_LENGTH = 1_000
SEARCHED_LENGTH = 8_000
SHORTEST_REAL_KEY = 8  # A shorter one, such as "x", must not be blanked out of other words.
PASSING_STATUSES = (408, 409, 429)
STALE_REASONING = "stale_reasoning"


def remedy(failure: Failure, api_name: str, quirks: Quirks) -> str:
    """Return the quirk that the server is asking for, or STALE_REASONING, or nothing."""
    if failure.own or failure.status in (401, 403, 429):
        return ""
    for quirk, sign in shipped.table("errors")["remedies"].items():
        fits = api_name in sign.get("apis", api_name) and quirk not in quirks
        if fits and re.search(sign["pattern"], _searched(failure), re.IGNORECASE):
            return str(quirk)
    return ""


def explain(failure: Failure, target: Target) -> ModelFailed:
    def hidden(text: str) -> str:
        key = re.escape(target.key)
        pattern = key if len(target.key) >= SHORTEST_REAL_KEY else rf"(?<!\w){key}(?!\w)"
        return re.sub(pattern, "[key]", text) if key else text

    if failure.own:
        return ModelFailed(hidden(failure.error), retry=isinstance(failure, PassingFailure))
    status = failure.status or _status_within(failure.error)
    kind = _kind(failure, status)
    message = " ".join(hidden(_message(failure.error)).split())[:MESSAGE_LENGTH]
    if message and message[-1] not in ".!?":
        message += "."
    heard = say("model.answered" if status else "model.failed", name=target.name, status=status)
    text = " ".join(filter(None, (heard, message, hidden(_advice(kind, failure, target)))))
    if kind == "overflow":
        return ModelFailed(text, overflow=True, window=_stated_window(failure))
    retry = {"true": True, "false": False}.get(failure.headers.get("x-should-retry", ""))
    retry = kind == "passing" if retry is None else retry and kind != "quota"
    return ModelFailed(text, retry, _retry_after(failure.headers) if retry else None)


def _kind(failure: Failure, status: int) -> str:
    if 300 <= status < 400:
        return "moved"
    if status == 402 or _says("quota", failure):
        return "quota"
    # A rate limit, too, may speak of too many tokens.
    if status != 429 and (status == 413 or _says("overflow", failure)):
        return "overflow"
    if status in (401, 403) or _says("key", failure):
        return "key"
    if status in PASSING_STATUSES or status >= 500 or isinstance(failure, PassingFailure):
        return "passing"
    if not status and _says("passing", failure):
        return "passing"
    if _says("effort", failure):
        return "effort"
    return "model" if status == 404 or _says("model", failure) else ""


def _advice(kind: str, failure: Failure, target: Target) -> str:
    variable = target.provider.api_key_env
    if kind == "key" and not target.key:
        kind = "key_unset" if variable else "key_unnamed"
    if kind in ("", "passing"):
        return ""
    location = failure.headers.get("location", "").partition("?")[0]
    path = urlsplit(target.provider.base_url)._replace(query="").geturl()
    return say(
        f"model.advice_{kind}",
        name=target.name,
        provider=target.provider_name,
        variable=variable,
        url=location[:MESSAGE_LENGTH] if kind == "moved" else path,
    )


def _searched(failure: Failure) -> str:
    return as_text(failure.error)[:SEARCHED_LENGTH]


def _says(what: str, failure: Failure) -> bool:
    patterns = shipped.table("errors")["signs"][what]
    return bool(re.search("|".join(patterns), _searched(failure), re.IGNORECASE))


def _message(error: Any) -> str:
    """Find the words for a person, wherever this server puts them."""
    if isinstance(error, list) and len(error) == 1:  # Gemini.
        return _message(error[0])
    if isinstance(error, dict):
        metadata = error.get("metadata")  # OpenRouter quotes the server behind it.
        upstream = as_text(metadata.get("raw")) if isinstance(metadata, dict) else ""
        for field in ("error", "message", "detail"):
            if error.get(field):
                return f"{_message(error[field])} {upstream}"
    text = as_text(error)
    title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)  # A gateway's page.
    return title[1] if title else text


def _status_within(error: Any) -> int:
    """Return the status that an error inside a stream would have had."""
    inner = error.get("error", error) if isinstance(error, dict) else None
    code = inner.get("code") if isinstance(inner, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else 0


def _stated_window(failure: Failure) -> int:
    for pattern in shipped.table("errors")["signs"]["window"]:
        if found := re.search(pattern, _searched(failure), re.IGNORECASE):
            return int(found[1])
    return 0


def _retry_after(headers: dict[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers.get("retry-after-ms", "")) / 1000,
        lambda: float(given),
        lambda: parsedate_to_datetime(given).timestamp() - time.time(),
    )
    for reading in readings:
        with contextlib.suppress(ValueError):
            if (seconds := reading()) >= 0:
                return seconds
    return None
