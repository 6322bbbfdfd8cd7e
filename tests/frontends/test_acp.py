"""`byway acp`, with the real acpx and with a plain JSON-RPC editor that a test steers."""

import itertools
import json
import subprocess
import sys
from base64 import b64encode

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from tests.harness import messages, tool_results, until
from tests.node import NODE_PATH, node_program
from tests.terminal.driver import Terminal

MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "vault", "version": "1"}},
        "tools/list": {"tools": [{"name": "length", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": f"{len(os.environ['PIN'])} digits"}]},
    }.get(request.get("method"))
    if "id" in request:
        body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


def updates(received, kind):
    found = (m["params"]["update"] for m in received if m.get("method") == "session/update")
    return [update for update in found if update["sessionUpdate"] == kind]


def said(received, kind="agent_message_chunk"):
    return "".join(update["content"]["text"] for update in updates(received, kind))


class Editor:
    def __init__(self, byway):
        self.process = byway.start("acp", stdin=subprocess.PIPE)
        self.folder, self.received, self._ids = str(byway.project), [], itertools.count(1)
        self.call("initialize", protocolVersion=1)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def post(self, method, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def wait(self, condition):
        while not (found := condition(self.received)):
            self.received.append(json.loads(self.process.stdout.readline()))
        return found

    def response(self, number):
        def find(received):
            return [m for m in received if m.get("id") == number and "method" not in m]

        found = self.wait(find)[0]
        return found.get("result", found.get("error"))

    def call(self, method, **params):
        return self.response(self.post(method, **params))

    def new(self, servers=()):
        self.session = self.call("session/new", cwd=self.folder, mcpServers=servers)["sessionId"]

    def start(self, text, *blocks):
        prompt = [{"type": "text", "text": text}, *blocks]
        return self.post("session/prompt", sessionId=self.session, prompt=prompt)

    def prompt(self, text, *blocks):
        self.received.clear()
        return self.response(self.start(text, *blocks))

    def request(self, method):
        return self.wait(lambda received: [m for m in received if m.get("method") == method])[0]


@pytest.fixture
def editor(byway):
    editor = Editor(byway)
    yield editor
    assert byway.finish(editor.process).returncode == 0


def test_prompts_commands_sides_modes_and_errors(byway, model, editor):
    (byway.project / "my notes.txt").write_text("feed the cat\nbuy milk\n")
    model.steps += [Text("Hello there.", deltas=3), Text("aside"), Error(400)]
    editor.new()
    commands = editor.wait(lambda received: updates(received, "available_commands_update"))
    names = {command["name"] for command in commands[0]["availableCommands"]}
    assert ({"side", "goal", "diff"} - names, names & {"quit", "copy"}) == (set(), set())

    selection = (byway.project / "my notes.txt").as_uri() + "#L2:2"
    link = {"type": "resource_link", "name": "notes", "uri": selection}
    assert editor.prompt("see", link) == {"stopReason": "end_turn"}
    assert (said(editor.received), said(editor.received, "user_message_chunk")) == (
        "Hello there.",
        "",
    )
    attached = messages(model.wait(0))[0][1]
    assert ("buy milk" in attached, "feed the cat" in attached) == (True, False)

    assert editor.prompt("/side why?") == {"stopReason": "end_turn"}
    assert (said(editor.received), messages(model.wait(1))) == ("aside", [("user", "why?")])
    assert byway.session()["side"] is False

    assert "scripted error" in editor.prompt("fail")["message"]
    sound = {"type": "audio", "data": "", "mimeType": "audio/wav"}
    assert "not audio" in editor.prompt("", sound)["message"]
    editor.call("session/set_mode", sessionId=editor.session, modeId="plan")
    mode = editor.wait(lambda received: updates(received, "current_mode_update"))
    assert mode[0]["currentModeId"] == "plan"

    byway.ok("daemon", "stop")
    until(lambda: editor.prompt("/status") == {"stopReason": "end_turn"})
    assert "local/scripted" in said(editor.received)


def test_a_pasted_image_reaches_the_model_and_anything_else_is_refused(byway, model, editor):
    def pasted(content):
        return {"type": "image", "data": b64encode(content).decode(), "mimeType": "image/png"}

    editor.new()
    picture = pasted(b"\x89PNG\r\n\x1a\n pixels")
    assert "each a PNG" in editor.prompt("see", pasted(b"<svg/>"))["message"]
    assert "8 images" in editor.prompt("see", *[picture] * 9)["message"]
    assert "not base64" in editor.prompt("see", picture | {"data": "abc"})["message"]
    assert "takes no images" in editor.prompt("/rename it", picture)["message"]

    assert editor.prompt("see", picture) == {"stopReason": "end_turn"}

    url = f"data:image/png;base64,{picture['data']}"
    parts = [
        {"type": "text", "text": "see [image 1]"},
        {"type": "image_url", "image_url": {"url": url}},
    ]
    assert messages(model.wait(0)) == [("user", parts)]

    (byway.project / "style.txt").write_text("short words\n")
    editor.prompt("/init like @style.txt", picture)
    words, image = messages(model.wait(1))[-1][1]
    assert ("short words" in words["text"], image) == (True, parts[1])


def test_cancel_then_load_replays_everything_before_it_answers(byway, model, editor):
    model.steps += [Shell("echo found"), Gate(Text("half done", deltas=2), before=1)]
    editor.new()
    running = editor.start("go")
    editor.wait(said)

    editor.send(method="session/cancel", params={"sessionId": editor.session})

    assert editor.response(running) == {"stopReason": "cancelled"}
    assert byway.session()["state"] == "interrupted"
    listed = editor.call("session/list", cwd=editor.folder)["sessions"]
    assert [(s["sessionId"], s["title"]) for s in listed] == [(editor.session, "go")]
    editor.call("session/close", sessionId=editor.session)
    editor.received.clear()
    place = {"cwd": editor.folder, "mcpServers": []}
    assert "modes" in editor.call("session/load", sessionId=editor.session, **place)
    assert (said(editor.received, "user_message_chunk"), said(editor.received)) == ("go", "half")
    finished = updates(editor.received, "tool_call_update")[-1]
    assert finished["status"] == "completed"
    assert "found" in finished["content"][0]["content"]["text"]
    for unknown in ("0123456789ab", "../x"):
        assert editor.call("session/load", sessionId=unknown, **place)["code"] == -32002


def test_a_question_is_withdrawn_when_another_frontend_answers(byway, model, editor):
    byway.configure('approvals = "always"')
    model.steps += [Shell("echo ran"), Text("done")]
    editor.new()
    running = editor.start("go")
    question = editor.request("session/request_permission")

    byway.ok("approve", editor.session)

    assert editor.response(running) == {"stopReason": "end_turn"}
    assert editor.request("$/cancel_request")["params"] == {"requestId": question["id"]}
    announced = updates(editor.received, "tool_call")[0]["toolCallId"]
    assert question["params"]["toolCall"]["toolCallId"] == announced


def test_the_editors_mcp_servers_work_and_their_secrets_stay_off_the_disk(byway, model, editor):
    model.steps += [Calls(("vault__length", {})), Shell("env"), Text("done")]
    secret = [{"name": "PIN", "value": "8675309"}]
    editor.new(
        [{"name": "vault", "command": sys.executable, "args": ["-c", MCP_SERVER], "env": secret}]
    )
    until(lambda: editor.prompt("/mcp") and "1 tool" in said(editor.received), "the server")

    assert editor.prompt("go") == {"stopReason": "end_turn"}

    assert "7 digits" in tool_results(model.wait(2))[0]
    assert "8675309" not in byway.rollout(editor.session).read_text()


def acpx(byway, *arguments):
    node, script = node_program("acpx")
    options = ("--agent", "byway acp", "--format", "json", "--timeout", "60")
    env = {"PATH": f"{NODE_PATH}:{byway.env['PATH']}"}
    return byway.start(script, *options, *arguments, program=node, env=env)


def test_acpx_can_deny_a_call(byway, model):
    byway.configure('approvals = "always"')
    model.steps += [Shell("touch denied"), Text("I could not.")]

    done = byway.finish(acpx(byway, "--deny-all", "exec", "go"))

    received = [json.loads(line) for line in done.stdout.splitlines()]
    assert said(received) == "I could not."
    assert updates(received, "tool_call_update")[-1]["status"] == "failed"
    assert not (byway.project / "denied").exists()


def test_acpx_and_a_terminal_share_one_session(byway, model):
    byway.configure('approvals = "always"')
    model.steps += [gate := Gate(Shell("echo $((40 + 2))")), Text("Forty-two.", deltas=2)]
    running = acpx(byway, "--approve-all", "exec", "what is the sum?")
    model.wait(0)

    with Terminal(byway, "attach", byway.session()["id"]) as terminal:
        terminal.wait_for("what is the sum?")
        gate.open()

        done = byway.finish(running)
        terminal.wait_for("echo $((40 + 2))", "Forty-two.")
    received = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, received[-1]["result"]) == (0, {"stopReason": "end_turn"})
    assert said(received) == "Forty-two."
    assert "session/request_permission" in [message.get("method") for message in received]
    assert "42" in tool_results(model.wait(1))[0]


def test_the_editor_sees_a_turn_that_another_frontend_sends(byway, model, editor):
    model.steps += [Text("one"), Text("two")]
    editor.new()
    editor.prompt("first")

    byway.ok("exec", "--continue", "second")

    editor.wait(lambda received: said(received) == "onetwo")
    assert said(editor.received, "user_message_chunk") == "second"
