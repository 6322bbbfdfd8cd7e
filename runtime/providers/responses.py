"""OpenAI's Responses API, used without state: each request holds the whole history."""

from collections.abc import Sequence

from byway.runtime.conversation.events import ToolFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.conversation.values import Image
from byway.runtime.i18n import say
from byway.runtime.providers import api
from byway.runtime.providers.api import Failure, Json, ModelRequest, PastReply, Quirks
from byway.runtime.providers.target import Target

PATH = "/responses"
HISTORY = "input"

CACHE_KEY_LENGTH = 64

headers = api.bearer


def body(request: ModelRequest, target: Target, quirks: Quirks) -> Json:
    fields: Json = {
        "model": target.model,
        "stream": True,
        "store": False,
        "prompt_cache_key": request.cache_key[:CACHE_KEY_LENGTH],
        "instructions": request.prefix.system,
    }
    if "no_reasoning" not in quirks:
        effort = request.effort or target.provider.effort
        reasoning = {"effort": effort, "summary": "" if "no_summaries" in quirks else "auto"}
        fields["reasoning"] = {name: value for name, value in reasoning.items() if value}
        fields["include"] = ["reasoning.encrypted_content"]
    if cap := target.provider.max_output_tokens:
        fields["max_output_tokens"] = cap
    if request.prefix.tools:
        fields["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": api.schema_of(tool),
                "strict": False,
            }
            for tool in request.prefix.tools
        ]
    return fields | {HISTORY: []}


def write_reply(reply: PastReply, quirks: Quirks) -> list[Json]:
    if reply.is_intact and reply.parts:
        return list(reply.parts)
    # These carry no item ids: OpenAI refuses an item that comes without the reasoning before it.
    message: Json = {"type": "message", "role": "assistant", "content": reply.text}
    for item in reply.parts or ():
        if item.get("phase"):
            message["phase"] = item["phase"]
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": api.replayable(call.arguments),
        }
        for call in reply.calls
    ]
    return [message, *calls] if reply.text else calls


def write_input(
    results: Sequence[ToolFinished], texts: Sequence[UserText], quirks: Quirks
) -> list[Json]:
    outputs = [
        {
            "type": "function_call_output",
            "call_id": result.call.id,
            "output": _content(result.output, result.images),
        }
        for result in results
    ]
    return outputs + [{"role": "user", "content": _content(t.text, t.images)} for t in texts]


def _content(text: str, images: Sequence[Image]) -> str | list[Json]:
    parts = [
        {"type": "input_image", "image_url": api.data_url(i), "detail": "auto"} for i in images
    ]
    return [{"type": "input_text", "text": text}, *parts] if parts else text


class ResponsesReader(api.Reader):
    """Shows the deltas, but takes each item from the event that closes it."""

    def __init__(self, on_delta: api.OnDelta) -> None:
        super().__init__(on_delta)
        self._items: list[Json] = []

    def take(self, event: Json) -> None:
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.show(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.show(reasoning=event["delta"])
            case "reasoning_summary_part.added" if self.reasoning:
                self.show(reasoning="\n\n")
            case "output_item.added" if self.text and event["item"]["type"] == "message":
                self.show("\n\n")
            case "output_item.done":
                self._items.append(event["item"])
            case "completed" | "incomplete":
                self._take_response(event["response"])
            case "failed":
                raise Failure(event["response"].get("error") or "server_error")
            case kind if kind == "error" or event.get("error"):
                raise Failure(event)

    def _take_response(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise Failure(say("model.declined", reason=reason), own=True)
        self.stop = "length" if reason else "done"
        self.is_whole = self.is_over = True
        output = response.get("output") or []
        self._items = self._items or output
        # Azure leaves the encrypted reasoning out until this last event.
        encrypted = {item.get("id"): item.get("encrypted_content") for item in output}
        for item in self._items:
            if not item.get("encrypted_content") and (late := encrypted.get(item.get("id"))):
                item["encrypted_content"] = late
        usage = response.get("usage") or {}
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
        self.count(usage.get("input_tokens"), cached, usage.get("output_tokens"))

    def finish(self) -> list[Json]:
        items, streamed = self._items, bool(self.text)
        while items and items[-1]["type"] == "reasoning":
            items.pop()  # Reasoning is refused without the item that followed it.
        for item in items:
            if item["type"] == "function_call":
                call = self.add_call(item.get("call_id"), item.get("name"), item.get("arguments"))
                item |= {"call_id": call.id, "arguments": api.replayable(call.arguments)}
            elif item["type"] == "message" and not streamed:
                for part in item.get("content") or ():
                    self.show(part.get("text") or part.get("refusal"))
        return items


reader = ResponsesReader
