"""Commands that arrive while earlier work is still to be done."""

import pytest

from benchmarks.scripted_model import Calls, Gate, Text
from byway.runtime.errors import Refusal
from tests.frontend import Frontend
from tests.harness import messages

COMPLETE = Calls(("update_goal", {"status": "complete"}))


def test_stop_pauses_a_goal_and_a_new_goal_asks_first(byway, model):
    model.steps += [Gate(Text("working"))]
    person = Frontend(byway)
    person.submit("/goal --budget 50k ship it")

    assert "ship it" in person.submit("/goal fix a typo").confirm
    with pytest.raises(Refusal, match="active goal"):
        person.submit("/plan the next thing")
    person.submit("/goal Stop.")

    goal = person.wait_for_status(lambda status: status.goal.state == "paused").goal
    assert (goal.text, goal.budget) == ("ship it", 50_000)


@pytest.mark.parametrize(("before", "exit_status"), [([], 1), ([COMPLETE], 0)])
def test_exec_reports_its_own_goal_when_another_follows(byway, model, before, exit_status):
    model.steps += [*before, gate := Gate(Text("first")), COMPLETE, Text("second")]
    waiting = byway.start("exec", "/goal ship it")
    model.wait(len(before))
    byway.wait_for_state("running")

    byway.ok("exec", "--continue", "--detach", "/goal fix a typo")
    gate.open()

    done = byway.finish(waiting)
    assert done.returncode == exit_status
    assert ("replaced" in done.stderr, "second" in done.stdout) == (exit_status == 1, False)


def test_a_request_for_a_plan_leaves_queued_messages_their_rights(byway, model):
    model.steps += [gate := Gate(Text("done"))]
    person = Frontend(byway)
    person.submit("work")
    model.wait(0)
    person.submit("implement it")

    with pytest.raises(Refusal, match="queued"):
        person.submit("/plan the next thing")
    gate.open()

    assert messages(model.wait(1))[-1] == ("user", "implement it")
    assert b"plan mode" not in model.wait(1).body


def test_exec_says_that_its_prompt_outlives_a_stopped_daemon(byway, model):
    model.steps += [Gate(Text("never sent"))]
    person = Frontend(byway)
    person.submit("one")
    model.wait(0)
    waiting = byway.start("exec", "--continue", "two")
    person.wait_for_status(lambda status: [queued.text for queued in status.queue] == ["two"])

    byway.ok("daemon", "stop")

    assert "still queued" in byway.finish(waiting).stderr
