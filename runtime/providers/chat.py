"""Chat Completions, which nearly every server speaks, each in its own way."""

from collections.abc import Sequence
from typing import Any

from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.i18n import say
from byway.runtime.providers import api
from byway.runtime.providers.api import Failure, Json, ModelRequest, PastReply, Quirks
from byway.runtime.providers.target import Target

PATH = "/chat/completions"
HISTORY = "messages"

REASONING_FIELDS = ("reasoning_content", "reasoning")
CALL_FIELDS = ("index", "id", "type", "function")
# Gemini refuses a call without a signature. This one stands in for another model's.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

headers = api.bearer


def body(request: ModelRequest, target: Target, quirks: Quirks) -> Json:
    """Send the minimum, because some servers refuse any field that they do not know."""
    fields: Json = {"model": target.model, "stream": True}
    if "no_stream_options" not in quirks:
        fields["stream_options"] = {"include_usage": True}
    if cap := target.provider.max_output_tokens:
        fields["max_completion_tokens" if "max_completion_tokens" in quirks else "max_tokens"] = cap
    if effort := request.effort or target.provider.effort:
        nested = "nested_effort" in quirks
        fields |= {"reasoning": {"effort": effort}} if nested else {"reasoning_effort": effort}
    if "cache_key" in quirks:
        fields["prompt_cache_key"] = request.cache_key
    if "claude_caching" in quirks and "claude" in target.model:
        fields["cache_control"] = {"type": "ephemeral"}
    if request.prefix.tools:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": api.schema_of(tool)}
            for tool in request.prefix.tools
        )
        fields["tools"] = [{"type": "function", "function": function} for function in functions]
    system = request.prefix.system
    return fields | {HISTORY: [{"role": "system", "content": system}] if system else []}


def write_reply(reply: PastReply, quirks: Quirks) -> list[Json]:
    message: Json = {"role": "assistant", "content": reply.text}
    parts = reply.parts if reply.is_intact and reply.parts else {}
    if reply.calls:
        message["tool_calls"] = calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": api.replayable(call.arguments)},
            }
            for call in reply.calls
        ]
        if "thought_signatures" in quirks:
            calls[0]["extra_content"] = UNSIGNED
        for call, extras in zip(calls, parts.get("calls", ()), strict=False):
            call.update(extras)
    if "always_reasoning" in quirks:
        message["reasoning_content"] = ""
    if (field := parts.get("field")) == "content":
        thinking = {"type": "thinking", "thinking": [_text(reply.reasoning)]}
        message["content"] = [thinking, _text(reply.text)] if reply.text else [thinking]
    elif field:
        message[field] = reply.reasoning
    if details := parts.get("details"):
        message["reasoning_details"] = details
    return [message]


def write_input(
    results: Sequence[ToolFinished], texts: Sequence[UserText], quirks: Quirks
) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": result.call.id, "content": result.output}
        for result in results
    ]
    # A tool message holds only text.
    if images := [image for result in results for image in result.images]:
        texts = [UserText(api.filler("result_images"), tuple(images)), *texts]
    if results and texts and "no_user_after_tool" in quirks:
        messages.append({"role": "assistant", "content": api.filler("after_results")})
    return messages + [{"role": "user", "content": _content(text)} for text in texts]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _content(said: UserText) -> str | list[Json]:
    images = [{"type": "image_url", "image_url": {"url": api.data_url(i)}} for i in said.images]
    return [_text(said.text), *images] if images else said.text


class _Draft:
    """A call that is still arriving."""

    def __init__(self, index: int | None) -> None:
        self.index = index
        self.id = self.name = ""
        self.arguments: list[str] = []
        self.extras: Json = {}

    def is_followed_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Whether a fragment with this call's index is another call. Ollama numbers them all 0."""
        new_id = bool(call_id and self.id and call_id != self.id)
        if new_id and name:
            return True
        could_start = new_id or (name and arguments.startswith("{"))
        return bool(could_start) and api.as_object("".join(self.arguments)) is not None


class ChatReader(api.Reader):
    """Reads chunks. The calls decide whether tools run, since some servers always say "stop"."""

    def __init__(self, on_delta: api.OnDelta) -> None:
        super().__init__(on_delta)
        self._drafts: list[_Draft] = []
        self._field = ""  # Reasoning goes back under the name that it came with.
        self._details: list[Json] = []

    def take(self, event: Json) -> None:
        if event.get("error") or event.get("object") == "error":
            raise Failure(event)
        for choice in event.get("choices") or ():
            self._take_delta(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                self.from_ollama = event.get("system_fingerprint") == "fp_ollama"
                self._take_reason(reason, choice.get("error"))
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
            self.count(usage.get("prompt_tokens"), cached, usage.get("completion_tokens"))

    def take_done(self) -> None:
        self.is_whole = self.is_over = True

    def _take_reason(self, reason: str, error: Any) -> None:
        if reason in ("error", "network_error", "insufficient_system_resource"):
            raise Failure(error) if error else api.PassingFailure(reason)
        if reason == "content_filter":
            raise Failure(say("model.declined", reason=reason), own=True)
        self.is_whole = True  # The usage may still follow.
        self.stop = "length" if reason in ("length", "model_length") else "done"

    def _take_delta(self, delta: Json) -> None:
        for field in REASONING_FIELDS:
            if thought := delta.get(field):
                self._field = self._field or field
                self.show(reasoning=thought)
                break
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, list):
            self._take_content(content)
        else:
            self.show(content)
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)
        for fragment in delta.get("tool_calls") or ():
            self._take_call(fragment)

    def _take_content(self, parts: list[Json]) -> None:
        """Mistral sends a list of parts, with its reasoning among them."""
        for part in parts:
            self.show(part.get("text"))
            for thought in part.get("thinking") or ():
                self._field = "content"
                self.show(reasoning=thought.get("text"))

    def _take_detail(self, detail: Json) -> None:
        """Join OpenRouter's pieces of text. An encrypted entry is always whole."""
        last = self._details[-1] if self._details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            joined = (last.get(field) or "") + (detail.get(field) or "")
            last |= {key: value for key, value in detail.items() if value} | {field: joined}
        else:
            self._details.append(detail)

    def _take_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        index, call_id = fragment.get("index"), fragment.get("id") or ""
        name, arguments = function.get("name") or "", api.as_text(function.get("arguments"))
        candidates = [draft for draft in self._drafts if index in (None, draft.index)]
        candidates = [d for d in candidates if call_id and d.id == call_id] or candidates
        if candidates and not candidates[-1].is_followed_by(call_id, name, arguments):
            draft = candidates[-1]
        else:
            self._drafts.append(draft := _Draft(index))
        draft.id, draft.name = draft.id or call_id, draft.name or name
        draft.arguments.append(arguments)
        draft.extras |= {k: v for k, v in fragment.items() if v and k not in CALL_FIELDS}

    def finish(self) -> Json:
        for draft in self._drafts:
            self.add_call(draft.id, draft.name, "".join(draft.arguments))
        extras = [draft.extras for draft in self._drafts]
        parts = {"field": self._field, "details": self._details, "calls": any(extras) and extras}
        return {name: part for name, part in parts.items() if part}


reader = ChatReader
