"""A thread's events and status, as the updates that an editor shows. There is no I/O here."""

import os
import re
from collections.abc import Iterator
from typing import Any

import orjson
from acp import schema

from byway.frontends.text import SUBJECTS, exact
from byway.frontends.turn import Item
from byway.runtime.conversation.values import Approval
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Status

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)

KINDS: dict[str, schema.ToolKind] = {
    "shell": "execute",
    "read_file": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "search": "search",
}
TITLE_CHARACTERS = 200
LIVE_OUTPUT_CHARACTERS = 4000  # An update replaces a call's content, so only the end is sent.


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=text_block(text))


def remark(text: str) -> schema.AgentMessageChunk:
    """Set Byway's own words apart from the model's."""
    return message("\n\n" + "".join(f"> {line}\n" for line in text.splitlines()) + "\n")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _content(text: str, language: str = "") -> list[Any]:
    block = text_block(fenced(text, language))
    return [schema.ContentToolCallContent(type="content", content=block)]


def _arguments(text: str) -> dict[str, Any]:
    try:
        found = orjson.loads(text)
    except orjson.JSONDecodeError:
        return {}
    return found if isinstance(found, dict) else {}


def _title(name: str, arguments: dict[str, Any]) -> str:
    subject = next((str(arguments[key]) for key in SUBJECTS if key in arguments), "")
    return exact(subject if name == "shell" else f"{name} {subject}".strip())[:TITLE_CHARACTERS]


class Translator:
    """For one thread. `own` holds the ids of prompts that the editor shows already."""

    def __init__(self, thread: str, own: set[str]) -> None:
        self.status = Status()
        self.cut_short = False  # The last reply hit the output limit.
        self._thread, self._own = thread, own
        self._cwd = ""
        self._streamed = self._thought = 0
        self._calls: dict[str, str] = {}  # A call's id is unique only within its reply.
        self._outputs: dict[str, str] = {}

    def item(self, item: Item) -> Iterator[SessionUpdate]:
        match item["type"]:
            case "turn_started":
                yield from self._turn_started(item)
            case "text_streamed":
                yield from self._say(item["text"], item["reasoning"])
            case "reply_finished":
                yield from self._reply_finished(item)
            case "tool_started":
                yield from self._announce(item["call"], item["seq"])
                yield self._progress(item["call"]["id"], status="in_progress")
            case "output_streamed" if (call := item["call"]) in self._calls:
                output = (self._outputs.get(call, "") + item["text"])[-LIVE_OUTPUT_CHARACTERS:]
                self._outputs[call] = output
                yield self._progress(call, content=_content(output))
            case "tool_finished":
                yield from self._announce(item["call"], item["seq"])
                yield self._tool_finished(item)
            case _:
                yield from map(remark, self._news(item))

    def new_status(self, status: Status) -> Iterator[SessionUpdate]:
        before, self.status = self.status, status
        if status.name != before.name:
            yield schema.SessionInfoUpdate(session_update="session_info_update", title=status.name)
        if status.mode != before.mode:
            mode = status.mode
            yield schema.CurrentModeUpdate(
                session_update="current_mode_update", current_mode_id=mode
            )
        if status.window and status.context != before.context:
            yield schema.UsageUpdate(
                session_update="usage_update", used=status.context, size=status.window
            )

    def question(self, approval: Approval) -> schema.ToolCallUpdate:
        """Describe a call that waits. A sub-agent's has not been announced."""
        call, arguments = approval.call, _arguments(approval.call.arguments)
        known = self._calls.get(call.id) if approval.thread == self._thread else None
        asked = say(f"approval.{approval.reason}", tool=call.name)
        return schema.ToolCallUpdate(
            tool_call_id=known or approval.id,
            title=f"{asked} {_title(call.name, arguments)}",
            kind=KINDS.get(call.name, "other"),
            content=_content(exact(approval.detail)),
            raw_input=arguments,
        )

    def _turn_started(self, item: Item) -> Iterator[SessionUpdate]:
        prompt, self._cwd, self.cut_short = item["prompt"], item["setup"]["cwd"], False
        if prompt["id"] not in self._own:
            content = text_block(prompt["text"])
            yield schema.UserMessageChunk(session_update="user_message_chunk", content=content)

    def _say(self, text: str, reasoning: str) -> Iterator[SessionUpdate]:
        self._streamed += len(text)
        self._thought += len(reasoning)
        if reasoning:
            content = text_block(reasoning)
            yield schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=content)
        if text:
            yield message(text)

    def _reply_finished(self, item: Item) -> Iterator[SessionUpdate]:
        if item["stop"] != "abandoned":
            # In a replay, or after a dropped link, some of the text was never streamed.
            yield from self._say(item["text"][self._streamed :], item["reasoning"][self._thought :])
        elif self._streamed:
            yield remark(say("acp.reply_restarted"))
        self._streamed = self._thought = 0
        self.cut_short = item["stop"] == "length"
        for call in item["calls"]:
            yield from self._announce(call, item["seq"])

    def _announce(self, call: Item, seq: int) -> Iterator[SessionUpdate]:
        if call["id"] in self._calls:
            return
        self._calls[call["id"]] = f"{self._thread}.{seq}.{call['id']}"
        arguments = _arguments(call["arguments"])
        paths = [path for path in [arguments.get("path")] if isinstance(path, str)]
        yield schema.ToolCallStart(
            session_update="tool_call",
            tool_call_id=self._calls[call["id"]],
            title=_title(call["name"], arguments),
            kind=KINDS.get(call["name"], "other"),
            status="pending",
            locations=[schema.ToolCallLocation(path=os.path.join(self._cwd, p)) for p in paths],
            raw_input=arguments,
        )

    def _tool_finished(self, item: Item) -> SessionUpdate:
        call = item["call"]["id"]
        content = _content(item["diff"], "diff") if item["diff"] else _content(item["output"])
        update = self._progress(
            call, status="completed" if item["ok"] else "failed", content=content
        )
        del self._calls[call]
        self._outputs.pop(call, None)
        return update

    def _progress(self, call: str, **fields: Any) -> SessionUpdate:
        return schema.ToolCallProgress(
            session_update="tool_call_update", tool_call_id=self._calls[call], **fields
        )

    def _news(self, item: Item) -> Iterator[str]:
        match item["type"]:
            case "remarked":
                yield item["text"]
            case "progressed" if not item["done"]:
                yield item["label"]
            case "retry_scheduled":
                yield say("turn.retry", **item)
            case "compacted":
                yield say("turn.compacted")
            case "turn_ended" if item["error"] and item["id"] not in self._own:
                yield item["error"]
