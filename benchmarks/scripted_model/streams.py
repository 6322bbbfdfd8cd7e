"""A reply as the events of each API."""

import json
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.scripted_model.steps import Json

MODEL = "scripted"
THOUGHT = "Let me think."


@dataclass(frozen=True)
class Reply:
    pieces: Iterable[str]
    calls: list[Json]
    given: int  # Tokens.
    written: int
    signature: str = ""  # If there is one, the reply starts with reasoning.


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def chat_events(reply: Reply) -> Iterator[Json]:
    head = {"id": new_id("chat"), "object": "chat.completion.chunk", "model": MODEL}

    def chunk(finish: str | None = None, **delta: Any) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "created": 1, "choices": [choice]}

    yield chunk(role="assistant", content="")
    if reply.signature:  # As OpenRouter passes it on.
        detail = {"type": "reasoning.text", "index": 0, "text": THOUGHT}
        yield chunk(reasoning=THOUGHT, reasoning_details=[detail | {"signature": reply.signature}])
    for piece in reply.pieces:
        yield chunk(content=piece)
    for i, call in enumerate(reply.calls):
        part = {"index": i, "id": new_id("call"), "type": "function", "function": call}
        yield chunk(tool_calls=[part])
    usage = {
        "prompt_tokens": reply.given,
        "completion_tokens": reply.written,
        "total_tokens": reply.given + reply.written,
    }
    yield {**chunk("tool_calls" if reply.calls else "stop"), "usage": usage}


def chat_whole(events: list[Json]) -> Json:
    """The same reply for a client that did not ask for a stream."""
    deltas = [event["choices"][0]["delta"] for event in events]
    message = {
        "role": "assistant",
        "content": "".join(delta.get("content", "") for delta in deltas),
        "tool_calls": [c for d in deltas for c in d.get("tool_calls", ())] or None,
    }
    finish = events[-1]["choices"][0]["finish_reason"]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**events[-1], "object": "chat.completion", "choices": [choice]}


def response_events(reply: Reply) -> Iterator[Json]:
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": MODEL}
    output: list[Json] = []

    def event(kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    def close(item: Json) -> Iterator[Json]:
        yield event("output_item.done", item=item)
        output.append(item)

    yield event("created", response={**head, "status": "in_progress", "output": []})
    if reply.signature:
        item: Json = {"type": "reasoning", "id": new_id("rs"), "summary": []}
        yield event("output_item.added", item=item)
        where = {"item_id": item["id"], "summary_index": 0}
        yield event("reasoning_summary_text.delta", delta=THOUGHT, **where)
        summary = [{"type": "summary_text", "text": THOUGHT}]
        yield from close(item | {"summary": summary, "encrypted_content": reply.signature})
    for call in reply.calls:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
        yield event("output_item.added", item=item | call | {"arguments": ""})
        yield event("function_call_arguments.delta", item_id=item["id"], delta=call["arguments"])
        yield from close(item | call | {"status": "completed"})
    if not reply.calls:
        item = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        where = {"item_id": item["id"], "content_index": 0}
        part = {"type": "output_text", "text": "", "annotations": []}
        yield event("output_item.added", item={**item, "content": []})
        yield event("content_part.added", part=part, **where)
        sent = []
        for piece in reply.pieces:
            sent.append(piece)
            yield event("output_text.delta", delta=piece, **where)
        yield from close(
            item | {"status": "completed", "content": [part | {"text": "".join(sent)}]}
        )
    usage = {
        "input_tokens": reply.given,
        "output_tokens": reply.written,
        "total_tokens": reply.given + reply.written,
    }
    done = {**head, "status": "completed", "output": output, "usage": usage}
    yield event("completed", response=done)


def response_whole(events: list[Json]) -> Json:
    return events[-1]["response"]


def message_events(reply: Reply) -> Iterator[Json]:
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": MODEL}
    usage = {"input_tokens": reply.given, "output_tokens": 0}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(message_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.written}}
    yield {"type": "message_stop"}


def message_blocks(reply: Reply) -> Iterator[tuple[Json, Iterable[Json]]]:
    if reply.signature:
        deltas = [
            {"type": "thinking_delta", "thinking": THOUGHT},
            {"type": "signature_delta", "signature": reply.signature},
        ]
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    for call in reply.calls:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": call["name"], "input": {}}
        yield block, [{"type": "input_json_delta", "partial_json": call["arguments"]}]
    if not reply.calls:
        yield (
            {"type": "text", "text": ""},
            ({"type": "text_delta", "text": p} for p in reply.pieces),
        )


def message_whole(events: list[Json]) -> Json:
    content = []
    for event in events:
        if "content_block" in event:
            content.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            _, (field, piece) = event["delta"].items()
            if field == "partial_json":
                content[-1]["input"] = json.loads(piece)
            else:
                content[-1][field] += piece
    usage = events[0]["message"]["usage"] | events[-2]["usage"]
    return events[0]["message"] | events[-2]["delta"] | {"content": content, "usage": usage}


# By the last part of the path.
FORMS = {
    "completions": (chat_events, chat_whole),
    "responses": (response_events, response_whole),
    "messages": (message_events, message_whole),
}
