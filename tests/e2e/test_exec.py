import json
import signal

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from tests.harness import messages, tool_results, until


def test_a_turn_runs_tools_and_prints_only_the_answer(byway, model):
    (byway.project / "notes.txt").write_text("buy milk\n")
    model.steps += [Shell("echo $((40 + 2))"), Calls(("read_file", {"path": "notes.txt"}))]
    model.steps += [Text("All done.", deltas=3)]

    done = byway.run("exec", "go")

    assert (done.returncode, done.stdout, done.stderr) == (0, "All done.\n", "")
    first, second = tool_results(model.wait(2))
    assert "42" in first
    assert "buy milk" in second
    assert byway.sessions() == [
        {
            "id": byway.session()["id"],
            "name": "go",
            "cwd": str(byway.project),
            "state": "idle",
            "tokens": sum(request.tokens for request in model.requests),
            "side": False,
            "goal": None,
        }
    ]


def test_continue_after_a_daemon_stop_keeps_the_history(byway, model):
    model.steps += [Text("one"), Text("two")]
    byway.ok("exec", "first")
    byway.ok("daemon", "stop")

    assert byway.ok("exec", "--continue", "-", text="second") == "two"
    assert messages(model.wait(1)) == [("user", "first"), ("assistant", "one"), ("user", "second")]


def test_json_output_is_the_turns_stored_events(byway, model):
    model.steps += [Shell("true"), Text("fine")]

    printed = [json.loads(line) for line in byway.ok("exec", "--json", "go").split("\n")]

    stored = byway.events(byway.session()["id"])
    assert [event["seq"] for event in stored] == list(range(1, len(stored) + 1))
    assert (stored[0]["type"], stored[0]["format"]) == ("session_started", 1)
    assert all(event in stored for event in printed)
    assert (printed[-1]["type"], printed[-1]["answer"]) == ("turn_ended", "fine")


def test_in_a_busy_session_it_queues_and_prints_its_own_answer(byway, model):
    model.steps += [gate := Gate(Text("for the first")), Text("for the second")]
    session = byway.ok("exec", "--detach", "first")
    second = byway.start("exec", "--session", session[:6], "second")
    until(lambda: len(byway.events(session, "message_queued")) == 2)

    gate.open()

    assert byway.finish(second).stdout == "for the second\n"


def test_ctrl_c_interrupts_and_keeps_the_text_so_far(byway, model):
    model.steps += [Gate(Text("half done", deltas=2), before=1)]
    running = byway.start("exec", "go")
    model.wait(0)
    until(lambda: byway.sessions() and byway.events(byway.session()["id"], "reply_progressed"))

    running.send_signal(signal.SIGINT)

    assert byway.finish(running).returncode == 130
    assert byway.session()["state"] == "interrupted"
    byway.ok("exec", "--continue", "again")
    assert messages(model.wait(1)) == [("user", "go"), ("assistant", "half"), ("user", "again")]


def test_a_providers_error_fails_the_turn_with_its_message(byway, model):
    model.steps += [Error(400)]

    done = byway.run("exec", "go")

    assert (done.returncode, done.stdout) == (1, "")
    assert "scripted error" in done.stderr
    assert byway.session()["state"] == "failed"


def test_a_command_that_adds_no_history_creates_no_session(byway):
    assert "local/scripted" in byway.ok("exec", "/status")
    assert "/diff" in byway.ok("side", "/help")
    assert byway.sessions() == []


def test_a_side_answers_and_is_charged_to_the_session(byway, model):
    model.steps += [Text("main"), Text("aside")]
    byway.ok("exec", "first")

    assert byway.ok("side", "question") == "aside"
    assert messages(model.wait(1)) == [("user", "question")]
    assert byway.session()["tokens"] == sum(request.tokens for request in model.requests)


def test_the_persons_own_command_is_shown_to_the_model(byway, model):
    assert "hello" in byway.ok("exec", "!echo hel''lo")
    assert model.requests == []

    byway.ok("exec", "--continue", "what did it print?")

    assert b"hello" in model.wait(0).body


def test_a_folder_whose_name_is_not_text_is_refused_for_that_reason(byway):
    (folder := byway.root / "caf\udce9").mkdir()

    done = byway.run("exec", "hello", cwd=folder)

    assert (done.returncode, "not UTF-8" in done.stderr) == (2, True)
