import itertools

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from byway.runtime.conversation import goals
from byway.runtime.errors import Refusal
from byway.runtime.protocol.requests import Submit
from tests.frontend import Frontend
from tests.harness import messages, tool_results, until

COMPLETE = Calls(("update_goal", {"status": "complete"}))


def stopped(frontend):
    """Wait until the goal has stopped and its last turn has ended, and return it."""
    return frontend.wait_for_status(
        lambda s: s.goal and s.goal.state != "active" and not s.turn and not s.queue
    ).goal


def test_exec_goes_on_turn_after_turn_and_exits_0_once_the_goal_is_complete(byway, model):
    (byway.project / "spec.txt").write_text("the-spec\n")
    model.steps += [Text("a start"), Shell("echo work"), Text("more"), COMPLETE, Text("shipped")]

    done = byway.run("exec", "/goal ship @spec.txt")

    assert (done.returncode, done.stdout) == (0, "shipped\n")
    spent = sum(request.tokens for request in model.requests)
    assert byway.session()["goal"] == {"state": "complete", "spent": spent, "budget": None}
    assert len(model.requests) == 5
    assert model.wait(4).body.count(b"the-spec") == 1


def test_the_budget_is_checked_before_every_request_even_inside_a_turn(byway, model):
    count = itertools.count()
    model.respond = lambda _: Shell(f"echo {next(count)}")

    done = byway.run("exec", "/goal count --budget 4k")

    costs = [request.tokens for request in model.requests]
    assert sum(costs[:-1]) < 4000 <= sum(costs)
    assert done.returncode == 1
    assert byway.session()["goal"] == {
        "state": "out_of_budget",
        "spent": sum(costs),
        "budget": 4000,
    }
    assert "budget is spent" in byway.run("exec", "--continue", "/goal resume").stderr

    model.respond = lambda _: None
    model.steps += [COMPLETE]
    byway.ok("exec", "--continue", "/goal budget 1m")
    byway.ok("exec", "--continue", "/goal resume")


def test_a_goal_that_completes_past_its_budget_makes_no_further_request(byway, model):
    model.steps += [COMPLETE]

    byway.ok("exec", "/goal --budget 10 be quick")

    assert len(model.requests) == 1


def test_three_turns_of_talk_block_the_goal(byway, model):
    done = byway.run("exec", "/goal talk")

    assert (done.returncode, len(model.requests)) == (1, 3)
    assert byway.session()["goal"]["state"] == "blocked"


def test_busy_turns_that_learn_nothing_new_are_no_progress(byway, model):
    for turn in range(10):
        model.steps += [Shell(f"echo same # {turn}"), Text("working on it")]

    assert byway.run("exec", "/goal spin").returncode == 1
    assert len(model.requests) == 2 * (1 + 3)


def test_changing_a_file_is_progress_even_when_the_result_is_the_same(byway, model):
    for _ in range(5):
        model.steps += [Shell("echo line >> log.txt"), Text("added")]
    model.steps += [COMPLETE]

    byway.ok("exec", "/goal five lines")


def test_one_endless_turn_of_the_same_call_blocks_the_goal(byway, model):
    model.respond = lambda _: Shell("echo again")

    assert byway.run("exec", "/goal loop").returncode == 1
    assert byway.session()["goal"]["state"] == "blocked"
    assert len(model.requests) < 10


def test_one_endless_turn_of_different_calls_with_the_same_result_blocks_it_too(byway, model):
    count = itertools.count()
    model.respond = lambda _: Shell(f"echo same # {next(count)}")

    assert byway.run("exec", "/goal loop").returncode == 1
    assert byway.session()["goal"]["state"] == "blocked"
    assert len(model.requests) == goals.MAX_STEPS + 3 * goals.MAX_IDLE_STEPS


def test_a_message_steers_the_goal_at_its_next_request(byway, model):
    model.steps += [gate := Gate(Shell("echo one")), Text("noted"), COMPLETE]
    person = Frontend(byway)
    person.submit("/goal build it")
    model.wait(0)

    person.submit("use tabs")
    gate.open()

    assert stopped(person).state == "complete"
    assert messages(model.wait(1))[-1] == ("user", "use tabs")
    assert "one" in tool_results(model.wait(1))[0]
    assert "build it" in messages(model.wait(2))[-1][1]


@pytest.mark.parametrize("word", ["pause", "clear"])
def test_pausing_or_clearing_ends_the_turn_before_its_next_request(byway, model, word):
    model.steps += [gate := Gate(Shell("echo one"))]
    person = Frontend(byway)
    person.submit("/goal build it")
    model.wait(0)

    person.submit(f"/goal {word}")
    gate.open()

    person.wait_for("turn_ended")
    person.round_trip()
    assert len(person.events("request_sent")) == 1


def test_a_reply_meant_for_the_old_goal_cannot_complete_a_new_one(byway, model):
    model.steps += [gate := Gate(COMPLETE)]
    person = Frontend(byway)
    person.submit("/goal the first")
    model.wait(0)

    person.do(Submit(person.session, "/goal the second"))
    gate.open()

    goal = stopped(person)
    assert (goal.text, goal.state) == ("the second", "blocked")
    assert goal.spent == sum(request.tokens for request in model.requests[1:])


def test_an_interrupt_or_an_error_pauses_it_and_resume_goes_on_after_a_restart(byway, model):
    model.steps += [Gate(Text("never sent")), Error(400), COMPLETE]
    session = byway.ok("exec", "--detach", "/goal --budget 90k last")
    model.wait(0)
    byway.ok("interrupt", session)
    assert byway.session()["goal"]["state"] == "paused"
    assert byway.run("exec", "--continue", "/goal resume").returncode == 1
    before = byway.session()["goal"]
    assert before["state"] == "paused"

    byway.ok("daemon", "stop")

    byway.ok("exec", "--continue", "/goal resume")
    later = sum(request.tokens for request in model.requests[2:])
    after = {"state": "complete", "spent": before["spent"] + later, "budget": 90_000}
    assert byway.session()["goal"] == after


def test_the_goal_survives_a_compaction_and_the_death_of_main(byway, model):
    model.steps += [first := Gate(Text("one")), Gate(Text("lost")), COMPLETE]
    person = Frontend(byway)
    person.submit("/goal reach the summit")
    model.wait(0)
    person.submit("/compact")
    first.open()
    model.wait(1)

    byway.kill(*byway.pids("main-thread"))

    goal = stopped(person)
    assert (goal.text, goal.state) == ("reach the summit", "complete")
    assert ("assistant", "one") not in messages(model.wait(2))
    assert "reach the summit" in messages(model.wait(2))[0][1]
    assert goal.spent >= sum(request.tokens for request in model.requests + model.ignored)


@pytest.mark.parametrize("options", ["", "--context"])
def test_a_side_answers_and_stops_without_touching_the_goal(byway, model, options):
    model.steps += [gate := Gate(COMPLETE), COMPLETE, Text("an aside")]
    person = Frontend(byway)
    person.submit("/goal --budget 90k build it")
    model.wait(0)

    side = person.open_side(f"{options} what is a monad?")
    assert person.wait_for("turn_ended", thread=side)["answer"] == "an aside"
    assert not person.events("tool_finished", side)[0]["ok"]
    with pytest.raises(Refusal, match="unavailable in a side"):
        person.submit("/goal clear", side)
    person.escape(side)
    until(lambda: person.events("tokens_charged"))
    assert (person.status().goal.state, person.status().goal.spent) == ("active", 0)
    gate.open()

    sides = model.wait(1).tokens + model.wait(2).tokens
    spent = stopped(person).spent
    assert spent == (mains := model.wait(0).tokens + model.wait(3).tokens)
    assert len(model.requests) == 4
    status = person.submit("/status").text
    assert f"main {mains:,}, sides {sides:,}" in status
    assert f"{mains:,} of 90,000" in status
