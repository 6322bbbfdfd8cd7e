"""Asking a model: the one door that the rest of Byway uses."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from byway.runtime import wire
from byway.runtime.conversation.events import ReplyFinished
from byway.runtime.conversation.signals import ModelFailed
from byway.runtime.conversation.values import Usage, estimate_tokens
from byway.runtime.i18n import say
from byway.runtime.protocol.link import Link
from byway.runtime.protocol.replies import Remarked
from byway.runtime.providers import api, encoding, sse
from byway.runtime.providers.api import Failure, Json, ModelRequest, OnDelta, PassingFailure
from byway.runtime.providers.encoding import Dialect, Encoder
from byway.runtime.providers.route import Route, route_to
from byway.runtime.providers.target import Target, is_embedded, resolve
from byway.runtime.providers.transport import Transport

if TYPE_CHECKING:
    from byway.runtime.providers.windows import Lookup

__all__ = ["ModelClient", "ModelRequest"]

MAX_PAUSES = 8
HEADERS = {"Content-Type": "application/json", "Accept": "text/event-stream"}


class Lessons(wire.Value, frozen=True):
    """What a server's refusals have taught.

    Each reply stores them, so that the history is written the same way after a restart.
    """

    quirks: tuple[str, ...] = ()
    reasoning_from: int = 0


class ModelClient:
    """Keeps a connection, and the encoded history, from one request to the next."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._transport = Transport()
        self._encoder: Encoder | None = None
        self._lookups: dict[tuple[str, str], Lookup] = {}
        self._ollama_windows: dict[str, int] = {}

    def stream(
        self, request: ModelRequest, on_delta: OnDelta, on_sent: Callable[[], None]
    ) -> ReplyFinished | ModelFailed:
        """Block until the reply is whole. Only one call may be under way."""
        target = self._reach(request)
        route = route_to(target.provider.base_url, request.config.env, request.config.cwd)
        if refused := self._check_room(request, target, route):
            return refused
        lessons = _lessons_in(request, target)
        on_sent = cache(on_sent)  # Only the first try counts.
        while True:
            reader = api.load(target.provider.api).reader(on_delta)
            try:
                reply = self._ask(request, target, route, lessons, reader, on_sent)
            except Failure as failure:
                from byway.runtime.providers import failures

                shown = reader.text or reader.reasoning
                wiser = None if shown else self._learn(failure, request, target, lessons)
                if wiser is None:
                    return failures.explain(failure, target)
                lessons = wiser
            else:
                if reader.from_ollama or target.provider.window_from == "ollama":
                    return self._check_uncut(request, target, route, reply)
                return replace(reply, window=self._window(target))

    def cancel(self) -> None:
        """From another thread, end the request now. The client is not used again."""
        self._transport.cancel()

    def _reach(self, request: ModelRequest) -> Target:
        target = resolve(request.config, request.model)
        if not is_embedded(target.name):
            return target
        from byway.runtime.embedded import access

        base_url, key = access.serve(
            target.name, request.config, self._link, lambda: self._transport.is_cancelled
        )
        body = access.request_fields(target.name, request.is_main)
        provider = replace(target.provider, base_url=base_url, body=body)
        return replace(target, provider=provider, key=key)

    def _ask(
        self,
        request: ModelRequest,
        target: Target,
        route: Route,
        lessons: Lessons,
        reader: api.Reader,
        on_sent: Callable[[], None],
    ) -> ReplyFinished:
        provider, speaker = target.provider, api.load(target.provider.api)
        encoder = self._encoder_for(request, target, lessons)
        path, headers = target.path + speaker.PATH, HEADERS | speaker.headers(target.key)
        closing: list[Json] = []
        try:
            for _ in range(MAX_PAUSES):
                fields = speaker.body(request, target, encoder.dialect.quirks) | provider.body
                body = encoder.request(fields, request.items, closing)
                with self._transport.request(
                    route, path, headers, body, provider.stall_seconds, on_sent
                ) as blocks:
                    self._look_up_window(target, route)
                    _read(sse.events(blocks), reader, route)
                if not (closing := reader.resume()):
                    break
            return _reply_from(reader, request, target, lessons)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            text = say("model.unreadable", url=route.label, api=provider.api, error=repr(error))
            raise Failure(text, own=True) from None

    def _encoder_for(self, request: ModelRequest, target: Target, lessons: Lessons) -> Encoder:
        quirks = frozenset((*target.provider.quirks, *lessons.quirks))
        reasoning_from = max(request.edited_at, lessons.reasoning_from)
        dialect = Dialect(target.name, target.provider.api, quirks, reasoning_from)
        if self._encoder is None or self._encoder.dialect != dialect:
            clean = None
            if is_embedded(target.name):
                from byway.runtime.embedded import access

                clean = partial(access.clean, target.name)
            self._encoder = Encoder(dialect, clean)
        return self._encoder

    def _learn(
        self, failure: Failure, request: ModelRequest, target: Target, lessons: Lessons
    ) -> Lessons | None:
        """If the server has said what form it wants, return lessons that give it that."""
        from byway.runtime.providers import failures

        known = frozenset((*target.provider.quirks, *lessons.quirks))
        remedy = failures.remedy(failure, target.provider.api, known)
        if remedy == failures.STALE_REASONING:
            wiser = replace(lessons, reasoning_from=len(request.items))
            return None if wiser == lessons else wiser
        if remedy == "no_images":
            if not any(getattr(item, "images", ()) for item in request.items):
                return None
            self._link.show(Remarked(say("model.no_images", name=target.name)))
        return replace(lessons, quirks=(*lessons.quirks, remedy)) if remedy else None

    # The window

    def _look_up_window(self, target: Target, route: Route) -> None:
        key = (target.name, target.provider.base_url)
        asked_elsewhere = target.provider.window_from in ("nowhere", "ollama")
        if not (target.window or asked_elsewhere or key in self._lookups):
            from byway.runtime.providers.windows import Lookup

            self._lookups[key] = Lookup(target, route)

    def _window(self, target: Target) -> int:
        lookup = self._lookups.get((target.name, target.provider.base_url))
        return lookup.result() if lookup else 0

    def _check_room(
        self, request: ModelRequest, target: Target, route: Route
    ) -> ModelFailed | None:
        if not (window := self._ollama_windows.get(target.name, 0)):
            return None
        from byway.runtime.providers import ollama, windows

        if ollama.cannot_fit(request, window):
            window = windows.window_of(target, route, "ollama")  # It may have been raised since.
        return ollama.overflow(request, window) if ollama.cannot_fit(request, window) else None

    def _check_uncut(
        self, request: ModelRequest, target: Target, route: Route, reply: ReplyFinished
    ) -> ReplyFinished | ModelFailed:
        from byway.runtime.providers import ollama, windows

        # Even if a window is configured: that setting does not reach Ollama.
        window = self._ollama_windows[target.name] = windows.window_of(target, route, "ollama")
        if ollama.was_cut(request, reply.usage, window):
            return ollama.overflow(request, window)
        return replace(reply, window=window)


def _read(events: Iterable[Any], reader: api.Reader, route: Route) -> None:
    for event in events:
        if event is sse.DONE:
            reader.take_done()
        elif isinstance(event, str):
            break  # The stream was cut in the middle of this event.
        else:
            reader.take(event)
        if reader.is_over:
            break
    if not reader.is_whole:
        raise PassingFailure(say("model.broke_off", url=route.label), own=True)


def _lessons_in(request: ModelRequest, target: Target) -> Lessons:
    for item in reversed(request.items):
        if isinstance(item, ReplyFinished) and encoding.is_from(
            item, target.name, target.provider.api
        ):
            return Lessons(
                tuple(item.native.get("quirks", ())), item.native.get("reasoning_from", 0)
            )
    return Lessons()


def _reply_from(
    reader: api.Reader, request: ModelRequest, target: Target, lessons: Lessons
) -> ReplyFinished:
    native = {
        "api": target.provider.api,
        "parts": reader.finish(),
        "quirks": list(lessons.quirks),
        "reasoning_from": lessons.reasoning_from,
    }
    reply = ReplyFinished(
        "".join(reader.text),
        tuple(reader.calls),
        "".join(reader.reasoning),
        stop=reader.stop,
        model=target.name,
        native={name: value for name, value in native.items() if value},
    )
    usage = reader.usage  # Some servers never report it.
    given = usage.input or sum(encoding.prompt_tokens(request))
    written = usage.output or encoding.item_tokens(reply) + estimate_tokens(reply.reasoning)
    return replace(reply, usage=Usage(given, usage.cached, written))
