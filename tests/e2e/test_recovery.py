"""kill -9, at the moments that matter."""

import os
import shutil
import signal

import pytest

from benchmarks.scripted_model import Calls, Gate, Hang, Shell, Text
from byway.runtime import wire
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import messages, paths_under, tool_results, until
from tests.processes import is_alive
from tests.terminal.driver import Terminal

WAITS_FOR_GO = "echo ran >> runs; until [ -e go ]; do sleep 0.02; done; echo finished"
ESCALATED = Calls(("shell", {"command": 'echo "$WHO" >> runs', "escalate": True}))


def kill(byway, role):
    if role == "everything":
        byway.kill_daemon()
    else:
        byway.kill(*([byway.daemon()["pid"]] if role == "hub" else byway.pids(role)))


@pytest.mark.parametrize(
    ("role", "result"),
    [
        ("main-thread", "finished"),
        ("rollout-writer", "finished"),
        ("zygote", "finished"),
        ("tool-executor", "unknown"),
        ("hub", "unknown"),
        ("everything", "unknown"),
    ],
)
def test_a_kill_during_a_command_never_runs_it_twice(byway, model, role, result):
    model.steps += [Shell(WAITS_FOR_GO), Text("done")]
    running = byway.start("exec", "work")
    until(lambda: (runs := byway.project / "runs").exists() and runs.read_text())
    before = [actor["pid"] for actor in byway.daemon()["actors"]]

    kill(byway, role)
    if result == "finished":
        (byway.project / "go").touch()

    done = byway.finish(running)
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert result in tool_results(model.wait(1))[0]
    assert (byway.project / "runs").read_text() == "ran\n"
    assert byway.ok("side", "still alive?") == "ok"
    byway.ok("daemon", "stop")
    until(lambda: not any(map(is_alive, before)))


@pytest.mark.parametrize("role", ["main-thread", "everything"])
def test_a_kill_mid_reply_keeps_the_text_and_the_queue(byway, model, role):
    model.steps += [Gate(Text("half done", deltas=2), before=1), Text("whole"), Text("next")]
    person = Frontend(byway)
    person.submit("one")
    person.submit("two")
    person.wait_for("reply_progressed")

    kill(byway, role)

    person.wait_for("turn_ended", 2)
    replies = [(event["text"], event["stop"]) for event in person.events("reply_finished")]
    assert replies == [("half", "abandoned"), ("whole", "done"), ("next", "done")]
    assert model.wait(1).body == model.wait(0).body
    assert person.events() == byway.events(person.session)


def test_a_turn_with_nobody_attached_becomes_interrupted(byway, model):
    model.steps += [Hang()]
    byway.ok("exec", "--detach", "one")
    model.wait(0)

    byway.kill_daemon()

    assert Frontend(byway, byway.session()["id"], watch=True).status().state == "interrupted"
    assert byway.session()["state"] == "interrupted"
    assert byway.ok("exec", "--continue", "two") == "ok"
    assert len(model.requests) == 2


def test_daemon_run_resume_goes_on_by_itself(byway, model):
    model.steps += [Hang(), Text("resumed")]
    session = byway.ok("exec", "--detach", "one")
    model.wait(0)
    byway.kill_daemon()

    service = byway.start("daemon", "run", "--resume")

    model.wait(1)
    byway.wait_for_state("idle")
    assert byway.events(session, "turn_ended")[0]["answer"] == "resumed"
    service.send_signal(signal.SIGTERM)
    assert byway.finish(service).returncode == 0
    assert byway.daemon() is None


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_an_approval_and_the_queue_outlive_the_daemon(byway, model, ending):
    model.steps += [ESCALATED, Text("first done"), Text("second done")]
    session = byway.ok("exec", "--detach", "one", env={"WHO": "sender"})
    byway.ok("exec", "--detach", "--continue", "two")
    byway.wait_for_state("awaiting_approval")

    byway.kill_daemon() if ending == "kill" else byway.ok("daemon", "stop")

    assert byway.session()["state"] == "awaiting_approval"
    assert len(Frontend(byway, session, watch=True).status().approvals) == 1
    byway.ok("approve", session, env={"WHO": "approver"})
    assert messages(model.wait(2))[-1] == ("user", "two")
    assert (byway.project / "runs").read_text() == "approver\n"


def test_stop_interrupts_the_turn_and_leaves_no_process(byway, model):
    model.steps += [Shell(WAITS_FOR_GO)]
    running = byway.start("exec", "work")
    until((byway.project / "runs").exists)
    daemon = byway.daemon()

    byway.ok("daemon", "stop")

    assert not any(map(is_alive, [daemon["pid"], *(a["pid"] for a in daemon["actors"])]))
    done = byway.finish(running)
    assert (done.returncode, done.stderr) == (1, "byway: The daemon was stopped.\n")
    assert byway.daemon() is None
    assert byway.session()["state"] == "interrupted"


def test_a_killed_frontend_leaves_its_turn_running(byway, model):
    model.steps += [gate := Gate(Text("done"))]
    running = byway.start("exec", "work")
    model.wait(0)

    byway.kill(running.pid)
    gate.open()

    assert byway.events(byway.wait_for_state("idle")["id"], "turn_ended")[0]["answer"] == "done"


def test_a_crash_loop_fails_that_session_and_no_other(byway, model):
    model.steps += [gate := Gate(Text("unharmed")), *[Hang()] * 5]
    bystander = Frontend(byway)
    bystander.submit("work")
    model.wait(0)
    [safe] = byway.pids("main-thread")
    running = byway.start("exec", "doomed")

    for attempt in range(1, 6):
        model.wait(attempt)
        byway.kill(*set(byway.pids("main-thread")) - {safe})

    done = byway.finish(running)
    assert done.returncode == 1
    assert "keeps crashing" in done.stderr
    assert byway.session()["state"] == "failed"
    gate.open()
    assert bystander.wait_for("turn_ended")["answer"] == "unharmed"
    assert byway.ok("exec", "--session", "doomed", "again") == "ok"


def test_a_session_opens_from_two_frontends_right_after_a_kill(byway):
    byway.ok("exec", "one")
    session = byway.session()["id"]
    byway.kill_daemon()

    both = [byway.start("exec", "--session", session, text) for text in ("two", "three")]

    assert [byway.finish(process).stdout for process in both] == ["ok\n", "ok\n"]
    assert len(byway.events(session, "turn_ended")) == 3


def test_an_idle_session_is_parked_and_the_next_message_revives_it(byway, model):
    model.steps += [Shell("echo kept > /tmp/note"), Text("ok"), Shell("cat /tmp/note")]
    silent = [Frontend(byway) for _ in range(5)]
    attended = byway.pids("main-thread")
    byway.ok("exec", "one")

    until(lambda: byway.pids("main-thread") == attended and not byway.pids("tool-executor"))

    byway.ok("exec", "--continue", "two")
    assert "kept" in tool_results(model.wait(3))[1]
    assert silent[0].submit("still here?").turn


def test_a_new_session_outlives_a_crash_before_its_first_message(byway):
    person = Frontend(byway)
    [crashed] = byway.pids("main-thread")
    byway.kill(crashed)
    until(lambda: set(byway.pids("main-thread")) - {crashed})

    person.submit("work")

    assert person.wait_for("turn_ended")["answer"] == "ok"


def test_delete_removes_a_live_session_with_its_sides(byway, model):
    byway.ok("side", "question")
    model.steps += [Shell(WAITS_FOR_GO)]
    running = byway.start("exec", "--continue", "work")
    until((byway.project / "runs").exists)
    session = byway.session()["id"]

    byway.ok("delete", session)

    assert "deleted" in byway.finish(running).stderr
    assert byway.sessions() == []
    assert [path for path in paths_under(byway.data) if session in path.name] == []


def test_an_approval_raised_with_nobody_attached_is_shown_on_attach(byway, model):
    model.steps += [ESCALATED]
    session = byway.ok("exec", "--detach", "work")
    byway.wait_for_state("awaiting_approval")

    person = Frontend(byway, session, after=None)

    [approval] = person.status().approvals
    person.do(req.Answer(session, "once", approval.id))
    assert person.wait_for("turn_ended")["outcome"] == "done"


@pytest.mark.parametrize("role", ["main-thread", "everything"])
def test_a_choice_made_before_the_first_message_outlives_a_crash(byway, role):
    person = Frontend(byway)
    person.submit("/plan")
    person.submit("/approvals always")

    kill(byway, role)

    assert byway.sessions() == []
    person.submit("work")
    rights = person.wait_for("turn_started")["setup"]["rights"]
    assert (rights["sandbox"], rights["approvals"]) == ("read-only", "always")
    until(lambda: not any((byway.data / "preludes").iterdir()), "the rollout to take over")


def test_a_request_that_is_resent_after_it_arrived_is_carried_out_once(byway, model):
    model.steps += [Hang(), gate := Gate(Text("second"))]
    person = Frontend(byway)
    person.submit("one")
    person.submit("two")
    model.wait(0)
    interrupt = wire.encode(req.Interrupt(person.session, id="again")) + b"\n"

    for _ in range(2):
        os.write(person.client.fileno(), interrupt)
        model.wait(1)
    person.round_trip()
    gate.open()

    assert person.wait_for("turn_ended", 2)["answer"] == "second"


def test_main_stays_paused_if_someone_outside_the_side_reconnects_first(byway, model):
    inside = Frontend(byway)
    side = inside.open_side("question")
    inside.wait_for("turn_ended", thread=side)
    outside = Frontend(byway, inside.session)
    outside.submit("for main")

    byway.kill_daemon()
    outside.round_trip()
    inside.round_trip()

    assert outside.wait_for_status(lambda status: status.side and status.side.ended).queue
    assert len(model.requests) == 1


def test_a_new_session_whose_side_died_with_the_daemon_still_runs(byway):
    person = Frontend(byway)
    side = person.open_side("question")
    person.wait_for("turn_ended", thread=side)

    byway.kill_daemon()

    person.escape(side)
    person.submit("work")
    assert person.wait_for("turn_ended")["answer"] == "ok"


def test_interrupting_a_stopped_session_does_not_start_its_queue(byway, model):
    model.steps += [Hang()]
    session = byway.ok("exec", "--detach", "one")
    byway.ok("exec", "--detach", "--continue", "two")
    byway.ok("daemon", "stop")

    byway.ok("interrupt", session)

    assert len(byway.events(session, "turn_started")) == 1


def test_closing_the_terminal_at_execs_question_leaves_the_approval_pending(byway, model):
    model.steps += [ESCALATED]
    with Terminal(byway, "exec", "work", wait="outside the sandbox?") as terminal:
        asking = terminal.pid

    until(lambda: not is_alive(asking))
    assert byway.session()["state"] == "awaiting_approval"


def test_an_attached_session_releases_its_idle_sandbox_and_loses_nothing(byway, model):
    overwrite = Calls(("write_file", {"path": "a", "content": "main's"}))
    model.steps += [Shell("echo kept > /tmp/note"), Text("ok")]
    model.steps += [Calls(("write_file", {"path": "a", "content": "the side's"})), Text("ok")]
    model.steps += [Shell("cat /tmp/note"), overwrite]
    person = Frontend(byway)
    person.submit("one")
    person.wait_for("turn_ended")
    byway.ok("side", "write it")

    until(lambda: not byway.pids("tool-executor"))

    person.submit("two")
    assert "kept" in tool_results(model.wait(6))[1]
    assert (byway.project / "a").read_text() == "the side's"


def test_a_new_daemon_ends_a_sandbox_that_was_killed_while_it_started(byway, model):
    (folder := byway.root / "bin").mkdir()
    stuck, real = byway.root / "stuck", shutil.which("bwrap", path=byway.env["PATH"])
    (folder / "bwrap").write_text(
        f'#!/bin/sh\ncase "$*" in *byway.actors.boot*)\n'
        f"  sleep 600 & echo $! > {stuck}; wait\nesac\n"
        f'exec {real} "$@"\n'
    )
    (folder / "bwrap").chmod(0o755)
    model.steps += [Hang()]
    byway.ok("exec", "--detach", "work", env={"PATH": f"{folder}:{byway.env['PATH']}"})
    pid = int(until(lambda: stuck.exists() and stuck.read_text()))

    byway.kill_daemon()
    byway.ok("daemon", "start")

    until(lambda: not is_alive(pid), "the stuck process to go")
