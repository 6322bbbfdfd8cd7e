"""Anthropic's Messages API."""

from collections.abc import Sequence

from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.conversation.values import Image
from byway.runtime.i18n import say
from byway.runtime.providers import api
from byway.runtime.providers.api import Failure, Json, ModelRequest, PastReply, Quirks
from byway.runtime.providers.target import Target

PATH = "/messages"
HISTORY = "messages"

VERSION = "2023-06-01"  # Anthropic still serves it, and its imitators know no other.
MAX_TOKENS = 32_000  # The API wants a figure.
LONG_MAX_TOKENS = 64_000  # Thinking counts towards it.
SHORT_MAX_TOKENS = 4_096
SMALLEST_BUDGET = 1_024
THINKING_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384, "xhigh": 24_576, "max": 30_720}
THINKING_BLOCKS = ("thinking", "redacted_thinking")
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def headers(key: str) -> dict[str, str]:
    # Some compatible servers read only one of the two.
    return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {}) | api.bearer(key)


def body(request: ModelRequest, target: Target, quirks: Quirks) -> Json:
    effort = request.effort or target.provider.effort
    cap = LONG_MAX_TOKENS if effort in ("xhigh", "max") else MAX_TOKENS
    cap = SHORT_MAX_TOKENS if "short_replies" in quirks else cap
    cap = target.provider.max_output_tokens or min(cap, target.window // 4 or cap)
    fields: Json = {"model": target.model, "stream": True, "max_tokens": cap}
    fields |= _thinking(effort, cap, quirks)
    if "no_cache_control" not in quirks:
        fields["cache_control"] = {"type": "ephemeral"}
    if system := request.prefix.system:
        fields["system"] = system
    if request.prefix.tools:
        fields["tools"] = [
            {"name": t.name, "description": t.description, "input_schema": api.schema_of(t)}
            for t in request.prefix.tools
        ]
    return fields | {HISTORY: []}


def _thinking(effort: str, cap: int, quirks: Quirks) -> Json:
    if "no_reasoning" in quirks:
        return {}
    level = "low" if effort in ("none", "minimal") else effort
    if "thinking_budget" in quirks:
        budget = min(THINKING_BUDGETS.get(level, 0), cap - SMALLEST_BUDGET)
        wanted = budget >= SMALLEST_BUDGET and effort != "none"
        return {"thinking": {"type": "enabled", "budget_tokens": budget}} if wanted else {}
    thinking = {"thinking": {"type": "adaptive", "display": "summarized"}}
    return thinking | ({"output_config": {"effort": level}} if level else {})


def write_reply(reply: PastReply, quirks: Quirks) -> list[Json]:
    if reply.parts:
        blocks = [b for b in reply.parts if reply.is_intact or b["type"] not in THINKING_BLOCKS]
    else:
        blocks = _blocks(reply.text, ()) + [
            {
                "type": "tool_use",
                "id": call.id,
                "name": call.name,
                "input": api.as_object(call.arguments) or {},
            }
            for call in reply.calls
        ]
    return [{"role": "assistant", "content": blocks}]


def write_input(
    results: Sequence[ToolFinished], texts: Sequence[UserText], quirks: Quirks
) -> list[Json]:
    """Write the results as one message. The API joins later ones to it, so it never changes."""
    contents = [[_result(result) for result in results]] if results else []
    contents += [_blocks(t.text, t.images) or _blocks(api.filler("empty"), ()) for t in texts]
    return [{"role": "user", "content": content} for content in contents]


def _result(result: ToolFinished) -> Json:
    text = result.output if result.output.strip() else api.filler("empty")
    block = {"type": "tool_result", "tool_use_id": result.call.id}
    if not result.ok:
        return block | {"content": text, "is_error": True}  # An error takes no image.
    return block | {"content": _blocks(text, result.images) if result.images else text}


def _blocks(text: str, images: Sequence[Image]) -> list[Json]:
    sources = ({"type": "base64", "media_type": i.media_type, "data": i.data} for i in images)
    pictures: list[Json] = [{"type": "image", "source": source} for source in sources]
    return [{"type": "text", "text": text}, *pictures] if text.strip() else pictures


class MessagesReader(api.Reader):
    """Rebuilds each content block exactly, because thinking is signed."""

    def __init__(self, on_delta: api.OnDelta) -> None:
        super().__init__(on_delta)
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []  # With the pieces of its fields.
        self._positions: dict[int, int] = {}
        self._usage: dict[str, int] = {}
        self._earlier_output = 0
        self._paused = False

    def take(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._take_delta(self._blocks[self._positions[event["index"]]][1], event["delta"])
            case "content_block_start":
                block = event["content_block"]
                self._positions[event["index"]] = len(self._blocks)
                self._blocks.append((block, {}))
                self.show(block.get("text"), block.get("thinking"))
            case "message_start":
                self._earlier_output, self._usage = self.usage.output, {}
                self._take_usage(event["message"].get("usage"))
            case "message_delta":
                self._take_usage(event.get("usage"))
                self._take_reason(event["delta"])
            case "message_stop":
                self.is_whole = self.is_over = True
            case kind if kind == "error" or event.get("error"):
                raise Failure(event)

    def _take_delta(self, pieces: dict[str, list[str]], delta: Json) -> None:
        if field := DELTA_FIELDS.get(delta["type"]):
            pieces.setdefault(field, []).append(delta[field])
            self.show(delta.get("text"), delta.get("thinking"))

    def _take_usage(self, usage: Json | None) -> None:
        self._usage |= {name: n for name, n in (usage or {}).items() if isinstance(n, int) and n}
        cached = self._usage.get("cache_read_input_tokens", 0)
        fresh = sum(self._usage.get(n, 0) for n in ("input_tokens", "cache_creation_input_tokens"))
        written = self._earlier_output + self._usage.get("output_tokens", 0)
        self.count(fresh + cached, cached, written)

    def _take_reason(self, delta: Json) -> None:
        match reason := delta.get("stop_reason"):
            case "refusal":
                reason = (delta.get("stop_details") or {}).get("explanation") or reason
                raise Failure(say("model.declined", reason=reason), own=True)
            case "model_context_window_exceeded":
                raise Failure(reason)
            case "schema_enforcement_failed":
                raise api.PassingFailure(reason)
        self.stop = "length" if reason == "max_tokens" else "done"
        self._paused = reason == "pause_turn"

    def resume(self) -> list[Json]:
        if not self._paused:
            return []
        self._paused = self.is_whole = self.is_over = False
        return [{"role": "assistant", "content": self.finish()}]

    def finish(self) -> list[Json]:
        self.calls, blocks = [], []
        for start, pieces in self._blocks:
            block = start | {name: start.get(name, "") + "".join(p) for name, p in pieces.items()}
            arguments = block.pop("partial_json", "") or api.as_text(block.get("input"))
            if arguments or block["type"] == "tool_use":
                block["input"] = api.as_object(arguments) or {}
            if block["type"] == "tool_use":
                block["id"] = self.add_call(block.get("id"), block.get("name"), arguments).id
            if block["type"] != "text" or block.get("text", "").strip():  # A blank one is refused.
                blocks.append(block)
        return blocks


reader = MessagesReader
