"""The rules of side conversations, as the daemon enforces them for every frontend."""

import json
import os

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import messages, tool_results, until
from tests.processes import is_alive, processes_with

MARKER = "MARKER-typed-in-the-side"


def main_as_seen(frontend, wanted):
    frontend.wait_for_status(lambda status: status.side and status.side.main == wanted)


def test_main_finishes_what_is_under_way_and_starts_nothing_until_escape(byway, model):
    model.steps += [gate := Gate(Shell("touch ran")), Text("aside"), Text("finished")]
    person = Frontend(byway)
    person.submit("work")
    model.wait(0)
    side = person.open_side("question")
    person.wait_for("turn_ended", thread=side)

    gate.open()
    person.wait_for("reply_finished")
    person.round_trip()
    main_as_seen(person, "paused")
    assert person.events("tool_started") == []
    assert (byway.session()["state"], byway.session()["side"]) == ("running", True)

    person.escape(side)
    assert person.wait_for("turn_ended")["answer"] == "finished"
    assert (byway.project / "ran").exists()


def test_mains_next_request_is_byte_for_byte_the_same(byway, model):
    def second_request(with_side):
        first = len(model.requests)
        model.steps += [gate := Gate(Calls(("read_file", {"path": "a.txt"})))]
        person = Frontend(byway)
        person.submit("work")
        model.wait(first)
        if with_side:
            model.steps += [Shell(f"echo {MARKER}"), Text(MARKER)]
            side = person.open_side(MARKER)
            person.wait_for("turn_ended", thread=side)
        gate.open()
        call_id = person.wait_for("reply_finished")["calls"][0]["id"]
        if with_side:
            person.escape(side)
        person.wait_for("turn_ended")
        body = model.requests[-1].body.replace(call_id.encode(), b"")
        return person, body.replace(person.session.encode(), b"")

    (byway.project / "a.txt").write_text("text")
    plain, without_side = second_request(with_side=False)
    sided, with_side = second_request(with_side=True)

    assert with_side == without_side
    assert [MARKER.encode() in request.body for request in model.requests] == [
        *(False, False),
        *(False, True, True, False),
    ]
    assert MARKER not in byway.rollout(sided.session).read_text()
    kinds = [event["type"] for event in sided.events()]
    kinds.remove("tokens_charged")
    assert kinds == [event["type"] for event in plain.events()]


def test_a_side_gets_agents_md_but_not_mains_history(byway, model):
    (byway.project / "AGENTS.md").write_text("Always use tabs.")
    byway.ok("exec", "a secret of main")

    byway.ok("side", "question")

    request = model.wait(1)
    assert messages(request) == [("user", "question")]
    assert b"Always use tabs." in request.body
    assert b"/side --context" in request.body


def test_with_context_the_request_starts_as_mains_and_a_running_call_is_said_to_run(byway, model):
    model.steps += [Text("first"), Shell("sleep 1000")]
    person = Frontend(byway)
    person.submit("one")
    person.submit("two")
    person.wait_for("tool_started")
    model.steps += [Calls(("spawn_agent", {"task": "x"}), ("update_goal", {"status": "complete"}))]

    side = person.open_side("--context question")
    person.wait_for("turn_ended", thread=side)

    main, aside = model.wait(1).json, model.wait(2).json
    assert aside["tools"] == main["tools"]
    assert aside["messages"][: len(main["messages"])] == main["messages"]
    assert "still running" in tool_results(model.wait(2))[0]
    assert all("not available" in result for result in tool_results(model.wait(3))[1:])


def test_a_side_shares_mains_model_and_private_tmp_and_its_grants_end_with_it(byway, model):
    escalated = Calls(("shell", {"command": "true", "escalate": True}))
    model.steps += [Shell("echo shared > /tmp/note"), Text("ok")]
    session = byway.ok("exec", "--detach", "--model", "local/chosen", "work")
    person = Frontend(byway, session)
    person.wait_for("turn_ended")
    model.steps += [Shell("cat /tmp/note"), escalated, Text("ok"), escalated]

    side = person.open_side("question")
    person.wait_for("approval_requested", thread=side)
    person.do(req.Answer(side, "session"))
    person.wait_for("turn_ended", thread=side)
    person.escape(side)
    person.submit("again")

    assert model.wait(2).json["model"] == "chosen"
    assert "shared" in tool_results(model.wait(3))[0]
    person.wait_for("approval_requested")


def test_escape_ends_the_sides_process_and_commands_but_not_mains(byway, model):
    mains, sides = f"sleep 1001.{os.getpid()}", f"sleep 1002.{os.getpid()}"
    running = lambda command: processes_with(command.replace(" ", "\0"))  # noqa: E731
    model.steps += [Shell(mains), Shell(f"setsid {sides} & {sides}")]
    person = Frontend(byway)
    person.submit("work")
    until(lambda: running(mains))
    side = person.open_side("question")
    until(lambda: len(running(sides)) == 2)
    [process] = byway.pids("side-thread")

    person.escape(side)

    until(lambda: not is_alive(process) and not running(sides))
    assert running(mains)


def test_a_reply_cut_off_by_escape_is_charged_as_an_estimate(byway, model):
    byway.ok("exec", "work")
    before = byway.session()["tokens"]
    model.steps += [Gate(Text("word " * 400, deltas=2), before=1)]
    person = Frontend(byway, byway.session()["id"])
    side = person.open_side("question")
    until(lambda: person.streamed(side))

    person.escape(side)

    [charged] = person.events("tokens_charged")
    assert charged["usage"]["output"] == 250
    assert charged["usage"]["input"] == pytest.approx(model.wait(1).size / 4, rel=0.3)
    assert byway.session()["tokens"] == before + charged["usage"]["input"] + 250


def test_a_sides_rollout_is_separate_private_and_unlisted(byway):
    byway.ok("exec", "work")
    byway.ok("side", MARKER)

    [rollout] = (byway.data / "sides").iterdir()
    assert MARKER in rollout.read_text()
    assert json.loads(rollout.read_text().split("\n")[0])["format"] == 1
    assert rollout.stat().st_mode & 0o777 == 0o600
    assert [session["name"] for session in byway.sessions()] == ["work"]


@pytest.mark.parametrize(
    ("language", "refusal"),
    [
        ("en_US.UTF-8", "/compact is unavailable in a side conversation"),
        ("ru_RU.UTF-8", "/compact недоступна в побочном разговоре"),
    ],
)
def test_the_daemon_gates_commands(byway, language, refusal):
    done = byway.run("side", "/compact", env={"LANG": language})

    assert (done.returncode, done.stderr) == (1, f"byway: {refusal}\n")


def test_there_is_one_side_which_others_can_join_and_the_last_to_leave_closes(byway, model):
    opener = Frontend(byway)
    opener.submit("first")
    opener.wait_for("turn_ended")
    other = Frontend(byway, opener.session)
    side = opener.open_side(MARKER)
    opener.wait_for("turn_ended", thread=side)

    main_as_seen(other, "idle")
    assert MARKER not in json.dumps(other.items)
    assert byway.run("side", "me too").returncode == 1
    other.submit("for main")
    assert other.open_side() == side
    assert other.events("turn_started", thread=side)[0]["prompt"]["text"] == MARKER
    opener.escape(side)
    other.round_trip()
    assert [queued.text for queued in other.status().queue] == ["for main"]

    other.client.close()
    opener.wait_for("turn_ended", 2)
    assert messages(model.wait(2))[-1] == ("user", "for main")


def test_a_crashed_side_keeps_main_paused_and_takes_no_input(byway, model):
    person = Frontend(byway)
    side = person.open_side()
    person.submit("for main")

    byway.kill(*byway.pids("side-thread"))

    person.wait_for_status(lambda status: status.side.ended)
    with pytest.raises(Refusal, match="has ended"):
        person.submit(MARKER, side)
    assert model.requests == []
    person.escape(side)
    assert messages(model.wait(0)) == [("user", "for main")]


@pytest.mark.parametrize("everything", [False, True])
def test_a_main_that_crashes_comes_back_paused(byway, model, everything):
    person = Frontend(byway)
    side = person.open_side("question")
    person.wait_for("turn_ended", thread=side)
    person.submit("for main")

    byway.kill_daemon() if everything else byway.kill(*byway.pids("main-thread"))

    person.round_trip()
    assert (person.status().side.id, person.status().side.ended) == (side, everything)
    assert len(model.requests) == 1
    person.escape(side)
    person.wait_for("turn_ended")
    assert byway.session()["tokens"] == sum(request.tokens for request in model.requests)


def test_the_status_line_follows_main(byway, model):
    escalated = Calls(("shell", {"command": "true", "escalate": True}))
    person = Frontend(byway)

    def during_a_side(step, options=""):
        model.steps.append(gate := Gate(step))
        count = len(model.requests)
        person.submit(f"turn {count}")
        model.wait(count)
        return person.open_side(options), gate

    for step, after in ((Text("done"), "finished"), (Error(400), "failed")):
        side, gate = during_a_side(step)
        main_as_seen(person, "paused")
        gate.open()
        main_as_seen(person, after)
        person.escape(side)

    side, gate = during_a_side(escalated, "--parallel")
    main_as_seen(person, "working")
    gate.open()
    main_as_seen(person, "approval")
    byway.ok("interrupt", person.session)
    main_as_seen(person, "interrupted")


def test_a_read_only_side_cannot_write_or_escalate(byway, model):
    write = ("write_file", {"path": "a", "content": "x"})
    escalate = ("shell", {"command": "touch b", "escalate": True})
    model.steps += [Calls(write, escalate, ("shell", {"command": "touch c"}))]

    byway.ok("side", "--read-only", "question")

    assert len(tool_results(model.wait(1))) == 3
    assert list(byway.project.iterdir()) == []
