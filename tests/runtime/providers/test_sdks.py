"""Our requests against the official SDKs' types, and our reading of streams against theirs."""

import collections.abc
import json
import types
import typing

import anthropic
import httpx2
import openai
import pytest
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from benchmarks.scripted_model import Calls, Raw, Shell, Text
from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.values import Call
from tests.runtime.providers.asking import PICTURE, capture, every_api

REQUEST_TYPES = {
    "chat": CompletionCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
}


def conforms(value, kind):
    """Check JSON against a type. Pydantic would skip iterables and let unknown keys through."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (typing.Required, typing.Annotated):
        return conforms(value, arguments[0])
    if origin is dict:
        return isinstance(value, dict) and all(conforms(v, arguments[1]) for v in value.values())
    if origin and issubclass(origin, collections.abc.Iterable):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(kind):
        fields = typing.get_type_hints(kind, include_extras=True)
        required = {name for name, f in fields.items() if typing.get_origin(f) is typing.Required}
        known = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return known and all(conforms(item, fields[name]) for name, item in value.items())
    return isinstance(value, origin or kind)


@every_api
def test_a_request_with_every_kind_of_item_is_of_the_sdks_type(asker, model, api):
    asker.serve(api, 'max_output_tokens = 9000\nquirks = ["cache_key"]')
    asker.effort, model.thinks = "high", api != "chat"  # OpenAI's Chat has no reasoning to replay.
    foreign = Call("1", "shell", '{"broken')
    asker.items += [ReplyFinished("By another.", (foreign,)), ToolFinished(foreign, "no", ok=False)]
    last = asker.ask(Shell("a", "b")).calls[-1]
    asker.items[-1] = ToolFinished(last, "a.png", images=(PICTURE,))
    asker.ask(Text("Seen."))
    asker.say("And this?", PICTURE)

    history = asker.next_history()

    assert conforms(asker.sent, REQUEST_TYPES[api])
    field = "input" if api == "responses" else "messages"
    misspelt = asker.sent | {field: [*history, history[-1] | {"contents": "x"}]}
    assert not conforms(misspelt, REQUEST_TYPES[api])


def read_by_sdk(api, url):
    """Return the text, the calls and the tokens."""
    http = httpx2.Client(trust_env=False)
    question = {"model": "scripted", "messages": [{"role": "user", "content": "go"}]}
    if api == "messages":
        sdk = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="k", http_client=http)
        with sdk.messages.stream(max_tokens=9, **question) as events:
            reply = events.get_final_message()
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(b.name, b.input) for b in reply.content if b.type == "tool_use"]
        given = reply.usage.input_tokens + (reply.usage.cache_read_input_tokens or 0)
        return text, calls, given + reply.usage.output_tokens
    sdk = openai.OpenAI(base_url=url, api_key="k", http_client=http)
    if api == "chat":
        with sdk.chat.completions.stream(**question) as events:
            reply = events.until_done().current_completion_snapshot
        message = reply.choices[0].message
        text, called = message.content or "", [call.function for call in message.tool_calls or ()]
    else:
        *_, last = sdk.responses.create(model="scripted", input="go", stream=True)
        reply = last.response
        text, called = reply.output_text, [i for i in reply.output if i.type == "function_call"]
    return text, [(c.name, json.loads(c.arguments)) for c in called], reply.usage.total_tokens


@every_api
@pytest.mark.parametrize("case", ["text", "tool-call", "tool-result"])
def test_a_real_stream_is_read_as_the_sdk_reads_it(asker, model, api, case):
    asker.serve(api)
    model.respond = lambda _: Raw(capture(f"{api}-{case}")[1])

    reply = asker.ask()

    calls = [(call.name, json.loads(call.arguments)) for call in reply.calls]
    assert (reply.text, calls, reply.usage.total) == read_by_sdk(api, model.url)


@every_api
def test_the_sdks_can_read_the_scripted_model(model, api):
    model.strict = model.thinks = True
    steps = [Text("Hello there", deltas=3), Calls(("a", {"x": 1}), ("b", {}))]
    model.respond = lambda _: steps.pop(0)

    assert read_by_sdk(api, model.url)[:2] == ("Hello there", [])
    assert read_by_sdk(api, model.url)[:2] == ("", [("a", {"x": 1}), ("b", {})])
