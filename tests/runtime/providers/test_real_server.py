import json

from msgspec.structs import replace

from byway.runtime.conversation.events import ReplyFinished, ToolFinished
from byway.runtime.conversation.history import UserText
from byway.runtime.conversation.values import Prefix, Tool
from tests.llama import llama  # noqa: F401
from tests.runtime.providers.asking import every_api

TEXT = {"type": "string"}
WRITE_FILE = Tool(
    "write_file",
    "Create a new file with the given content.",
    {"properties": {"path": TEXT, "content": TEXT}, "required": ["path", "content"]},
)
SYSTEM = "You are a coding agent. Use the functions to read files, change files and run commands."


@every_api
def test_a_tool_calling_turn_passes_through_llama_cpp(asker, llama, api):  # noqa: F811
    settings = 'api_key_env = "KEY"\nmax_output_tokens = 60\nbody = { temperature = 0 }'
    asker.serve(api, settings, url=llama.url)
    asker.env["KEY"] = llama.key
    asker.prefix = Prefix("main", {"role": SYSTEM}, (WRITE_FILE,))
    asker.items = [UserText("create hello.txt containing the text: good morning")]

    first = asker.ask()
    call = first.calls[0]
    assert (call.name, set(json.loads(call.arguments))) == ("write_file", {"path", "content"})

    asker.items[2] = ToolFinished(call, "Wrote hello.txt.")
    second = asker.ask()
    assert isinstance(second, ReplyFinished), second
    assert second.text or second.calls
    assert (second.usage.cached >= first.usage.input - 1, second.window) == (True, 4096)

    asker.items = [replace(i, model="other/model") if i is second else i for i in asker.items]
    asker.say("word " * 5000)
    failed = asker.ask()  # The server had to parse the whole history to say this.
    assert (failed.overflow, failed.window) == (True, 4096)
