"""What a real server refuses. This shares no code with Byway, so that it can judge Byway."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from benchmarks.scripted_model.steps import Json

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
Fact = tuple[str, Any]  # "call" or "result" with an id, "thought" with a signature, or a role.


class Conversation:
    """A request's history, as the same facts whichever API it came by."""

    def __init__(self, request: Json) -> None:
        fixed = ("model", "system", "instructions", "tools")
        self._digest = hashlib.sha256(json.dumps([request.get(key) for key in fixed]).encode())
        self.fault = ""
        self._open: set[str] = set()  # Calls without a result.
        self._ids: set[str] = set()
        history = request.get("messages") or request.get("input") or ()
        for entry in (
            [{"role": "user", "content": history}] if isinstance(history, str) else history
        ):
            for kind, value in facts(entry):
                self.fault = self.fault or self._judge(kind, value)
            self._digest.update(json.dumps(without_thoughts(entry), sort_keys=True).encode())
        self.fault = self.fault or self._judge("user", "end")

    @property
    def signature(self) -> str:
        """Return what binds reasoning to everything before it."""
        return f"signed-{self._digest.hexdigest()[:24]}"

    def _judge(self, kind: str, value: Any) -> str:
        if kind == "thought":
            return BOUND if value.startswith("signed-") and value != self.signature else ""
        if kind == "call":
            repeated = value in self._ids
            self._ids.add(value)
            self._open.add(value)
            return f"tool call ids must be unique: {value}" if repeated else ""
        if kind == "result":
            known = value in self._open
            self._open.discard(value)
            return "" if known else f"a tool result answers no call: {value}"
        if kind == "fault":
            return str(value)
        return f"tool calls were found without results: {sorted(self._open)}" if self._open else ""


def facts(entry: Json) -> Iterator[Fact]:
    match entry:
        case {"type": "reasoning"}:
            yield "thought", entry.get("encrypted_content") or ""
        case {"type": "function_call"}:
            yield from call_facts(entry["call_id"], entry["arguments"])
        case {"type": "function_call_output", "call_id": id_} | {"tool_call_id": id_}:
            yield "result", id_
        case {"content": list(blocks)} if blocks:
            for block in blocks:
                yield from block_facts(entry["role"], block)
        case _ if entry.get("content") or entry.get("tool_calls"):
            yield entry["role"], None
        case _:
            yield "fault", f"a message of {entry.get('role')} is empty"
    for detail in entry.get("reasoning_details") or ():
        yield "thought", detail.get("signature") or ""
    for call in entry.get("tool_calls") or ():
        yield from call_facts(call["id"], call["function"]["arguments"])


def block_facts(role: str, block: Json) -> Iterator[Fact]:
    match block["type"]:
        case "thinking":
            yield "thought", block.get("signature", "")
        case "tool_use":
            yield "call", block["id"]
        case "tool_result":
            yield "result", block["tool_use_id"]
        case "text" if not block["text"].strip():
            yield "fault", "text content blocks must contain non-whitespace text"
        case _ if role == "user":
            yield role, None


def call_facts(call_id: str, arguments: str) -> Iterator[Fact]:
    try:
        json.loads(arguments)
    except ValueError:
        yield "fault", "failed to parse tool call arguments as JSON"
    yield "call", call_id


def without_thoughts(entry: Json) -> Json:
    """Earlier reasoning may be dropped without harm to later reasoning."""
    if entry.get("type") == "reasoning":
        return {}
    kept = {key: value for key, value in entry.items() if not key.startswith("reasoning")}
    if isinstance(blocks := entry.get("content"), list):
        kept["content"] = [block for block in blocks if block["type"] != "thinking"]
    return kept


def overflow(form: str, tokens: int, window: int) -> Json:
    """Return the error for a prompt past the window, as llama.cpp, OpenAI or Anthropic words it."""
    errors = {
        "completions": {
            "type": "exceed_context_size_error",
            "message": f"request ({tokens} tokens) exceeds the available context size",
            "n_ctx": window,
        },
        "responses": {
            "code": "context_length_exceeded",
            "message": "Your input exceeds the context window of this model.",
        },
        "messages": {
            "type": "invalid_request_error",
            "message": f"prompt is too long: {tokens} tokens > {window} maximum",
        },
    }
    return {"error": errors[form]}
