import json
import os
import pty
import shutil

from benchmarks.scripted_model import Calls, Gate, Text
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import tool_results, until
from tests.node import node_program
from tests.processes import is_alive, processes_with
from tests.servers import command, offered, table, tiny


def call(tool, text=""):
    return (f"tiny__{tool}", {"text": text})


def turn(frontend, model, *calls, thread=""):
    """Run a turn that makes these calls, and return its last request."""
    model.steps += [Calls(*calls)] * bool(calls) + [Text("done")]
    ended = len(frontend.events("turn_ended", thread))
    frontend.submit("go", thread)
    assert frontend.wait_for("turn_ended", ended + 1, thread)["outcome"] == "done"
    return model.requests[-1]


def ready(byway):
    """Open a session whose servers have started, however busy this machine is."""
    frontend = Frontend(byway)
    until(lambda: "still starting" not in frontend.submit("/mcp").text, "the servers")
    return frontend


def test_a_side_keeps_the_tools_that_it_opened_with_on_mains_connections(byway, model):
    byway.configure(tables=tiny())
    frontend = ready(byway)
    [pid] = tool_results(turn(frontend, model, call("pid")))
    side = frontend.open_side("--parallel")
    before = offered(turn(frontend, model, thread=side))

    turn(frontend, model, call("register", "late"), call("unregister", "echo"))
    until(lambda: "tiny__echo" not in frontend.submit("/mcp tools tiny").text, "the new list")
    in_main = turn(frontend, model, call("late", "x"))
    in_side = turn(frontend, model, call("late"), call("echo"), call("pid"), thread=side)

    assert set(offered(in_main)) ^ set(before) == {"tiny__late", "tiny__echo"}
    assert tool_results(in_main)[-1] == "late: x"
    assert offered(in_side) == before
    late, gone, same = tool_results(in_side)
    assert "no tool called tiny__late" in late
    assert "no longer offered" in gone
    assert same == pid

    frontend.escape(side)
    side = frontend.open_side("--read-only")
    looked, refused = tool_results(turn(frontend, model, call("look"), call("pid"), thread=side))
    assert (looked, refused.split(":")[0]) == ("look: ", "Refused")


def test_broken_and_slow_servers_end_no_turn_and_leak_no_secret(byway, model):
    gate, key = byway.root / "gate", "sk-0123456789"
    crash = ["sh", "-c", "echo bad key $KEY >&2; exit 7"]
    byway.env["MY_TOKEN"] = key
    byway.configure(
        tables=tiny("--wait-for", gate)
        + table("crash", crash, 'env = { KEY = "${MY_TOKEN}" }')
        + table("absent", ["no-such-program"])
        + table("keyless", ["${NOT_SET}"])
    )
    frontend = Frontend(byway)

    assert offered(turn(frontend, model)) == []
    remarks = [i["text"] for i in frontend.items[frontend.session] if i["type"] == "remarked"]
    assert "MCP server tiny: still starting; its tools will join a later turn" in remarks

    gate.touch()
    listed = until(lambda: "starting" not in (text := frontend.submit("/mcp").text) and text)
    assert "it ended with status 7: bad key ***" in listed
    assert "no-such-program: No such file" in listed
    assert "lacks NOT_SET" in listed
    assert tool_results(turn(frontend, model, call("variable", "MY_TOKEN"))) == ["unset"]
    stored = byway.stored().values()
    assert not any(key.encode() in text or b"words on standard error" in text for text in stored)


def test_an_interrupt_cancels_the_call_and_a_dead_host_takes_its_servers_along(byway, model):
    log, mark = byway.root / "heard", f"{byway.root.name}-server"
    byway.configure(tables=tiny("--log", log, "--stubborn", "--mark", mark))
    frontend = ready(byway)
    model.steps += [Calls(call("hang"))]
    frontend.submit("go")
    until(lambda: '"hang"' in log.read_text(), "the call")

    frontend.do(req.Interrupt(frontend.session))
    until(lambda: "notifications/cancelled" in log.read_text(), "the cancellation")

    held = Gate(Calls(call("echo", "again")))
    model.steps += [held, Text("done")]
    frontend.submit("go on")
    model.wait(1)
    server_and_child = processes_with(mark)
    assert len(server_and_child) == 2
    byway.kill(*byway.pids("mcp-host"))
    until(lambda: not any(map(is_alive, server_and_child)), "the server to go")
    held.open()
    assert tool_results(model.wait(2))[-1] == "echo: again"

    byway.ok("daemon", "stop")
    until(lambda: not processes_with(mark), "the second server to go")


def test_a_revived_session_offers_the_same_tools_before_its_server_is_back(byway, model):
    gate = byway.root / "gate"
    gate.touch()
    byway.configure(tables=tiny("--wait-for", gate, "--tools", 200))
    frontend = ready(byway)
    first = turn(frontend, model)
    byway.ok("daemon", "stop")
    gate.unlink()

    model.steps += [Calls(call("extra_199", "late")), Text("done")]
    running = byway.start("exec", "--continue", "again")
    assert model.wait(1).json["tools"] == first.json["tools"]
    gate.touch()

    assert byway.finish(running).stderr == ""
    assert len(offered(first)) == 209
    assert tool_results(model.wait(2)) == ["extra.199: late"]


def test_closed_sessions_and_sides_leave_no_process_behind(byway, model):
    mark = f"{byway.root.name}-server"
    byway.configure(tables=tiny("--mark", mark))
    for _ in range(int(os.environ.get("BYWAY_TEST_SESSIONS", "2"))):
        frontend = ready(byway)
        side = frontend.open_side()
        assert offered(turn(frontend, model, thread=side))
        frontend.escape(side)
        frontend.client.close()

    def left():
        actors = [actor["role"] for actor in byway.daemon()["actors"] if actor["session"]]
        return actors + processes_with(mark)

    until(lambda: not left(), left)


def test_a_projects_servers_count_only_as_they_were_accepted(byway):
    ran, file = byway.root / "ran", byway.project / ".mcp.json"
    program, *arguments = command("tiny.py", "--log", ran)
    file.write_text(json.dumps({"mcpServers": {"own": {"command": program, "args": arguments}}}))

    ignored = byway.run("exec", "/mcp")
    assert "No MCP servers" in ignored.stdout
    assert "byway trust" in ignored.stderr

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    declined = byway.finish(byway.start("trust", stdin=terminal))
    os.close(keyboard), os.close(terminal)
    assert (declined.returncode, file.read_text() in declined.stdout) == (1, True)
    assert not ran.exists()

    assert file.read_text() in byway.ok("trust")
    byway.ok("exec", "/mcp")
    until(ran.exists, "the server")

    file.write_text(file.read_text() + " ")
    assert "No MCP servers" in byway.ok("exec", "/mcp")


def test_servers_are_added_switched_and_removed_by_command(byway, model):
    mark = f"{byway.root.name}-server"
    frontend, untouched = Frontend(byway), byway.config.read_text()

    python, _, script = command("tiny.py")
    shutil.copy(script, byway.project / "server.py")

    frontend.submit(f"/mcp add tiny WORD='a b' {python} -IS server.py --mark {mark}")
    until(lambda: "tiny__look" in frontend.submit("/mcp tools TINY").text)
    assert tool_results(turn(frontend, model, call("variable", "WORD"))) == ["a b"]

    assert frontend.submit("/mcp disable tiny").text == "MCP server tiny: disabled"
    assert offered(turn(frontend, model)) == []
    until(lambda: not processes_with(mark), "the server to go")

    frontend.submit("/mcp enable tiny")  # A new host may take longer to start than this waits.
    until(lambda: "tiny__look" in frontend.submit("/mcp tools tiny").text)
    frontend.submit("/mcp disable tiny")
    until(lambda: not processes_with(mark), "the server to go")
    assert frontend.submit("/mcp enable tiny").text == "MCP server tiny: 9 tools"
    [first] = processes_with(mark)
    frontend.submit("/mcp reload")
    assert processes_with(mark) not in ([], [first])

    frontend.submit("/mcp remove tiny")
    until(lambda: not processes_with(mark), "the server to go")
    assert byway.config.read_text().split() == untouched.split()


def test_the_reference_server_works(byway, model):
    byway.configure(tables=table("all", [*node_program("mcp-server-everything"), "stdio"]))
    frontend = ready(byway)

    request = turn(
        frontend,
        model,
        ("all__get-sum", {"a": 40, "b": 2}),
        ("all__get-resource-links", {"count": 1}),
        ("all__trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
        ("all__get-tiny-image", {}),
    )

    total, links, _long, _image = tool_results(request)
    assert "42" in total
    assert "Link to demo://" in links
    [image] = [image for event in frontend.events("tool_finished") for image in event["images"]]
    assert image["media_type"] == "image/png"
    shown = [i["text"] for i in frontend.items[frontend.session] if i["type"] == "output_streamed"]
    assert shown[0] == "1/2\n"


def test_a_visitors_commands_leave_a_running_turns_server_alone(byway, model):
    byway.configure(tables=tiny(more='env = { WORD = "${WHO}" }'))
    byway.env["WHO"] = "sender"
    frontend = ready(byway)
    model.steps += [held := Gate(Calls(call("variable", "WORD")))]
    frontend.submit("go")
    frontend.wait_for("turn_started")

    for listing in ("/mcp", "/mcp tools tiny", "/mcp add other true"):
        byway.ok("exec", "--session", frontend.session, listing, env={"WHO": "visitor"})
    held.open()

    assert tool_results(model.wait(1)) == ["sender"]
