import itertools
import json
import os
import signal

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from byway.actors.thread.agents import MAX_AT_ONCE
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached
from tests.frontend import Frontend
from tests.harness import messages, tool_results, until
from tests.processes import processes_with


def spawn(*tasks):
    return Calls(*(("spawn_agent", {"task": task}) for task in tasks))


def is_an_agents(request):
    return "sub-agent of Byway" in request.json["messages"][0]["content"]


def script(model, **steps):
    """Give each task a script of its own, because agents ask in any order."""

    def respond(request):
        if is_an_agents(request):
            left = steps[messages(request)[0][1]]
            return left.pop(0) if left else Text("no more")
        return None

    model.respond = respond


def agent_requests(model):
    return [request for request in list(model.requests) if is_an_agents(request)]


def asked(model, count):
    until(lambda: len(agent_requests(model)) >= count, f"{count} requests of agents")


def test_agents_run_at_once_in_fresh_contexts_with_the_sub_model(byway, model):
    byway.configure('submodel = "local/small"')
    gates = [Gate(Text("from a")), Gate(Text("from b"))]
    script(model, a=[Shell("echo made > a.txt"), gates[0]], b=[gates[1]])
    model.steps += [spawn("a", "b"), Text("both done")]
    running = byway.start("exec", "main-only-words")

    asked(model, 3)
    for gate in reversed(gates):
        gate.open()

    assert byway.finish(running).stdout == "both done\n"
    assert tool_results(model.requests[-1]) == ["from a", "from b"]
    assert (byway.project / "a.txt").read_text() == "made\n"
    for request in agent_requests(model):
        assert request.json["model"] == "small"
        assert b"main-only-words" not in request.body
        assert "spawn_agent" not in [tool["function"]["name"] for tool in request.json["tools"]]
    assert byway.session()["tokens"] == sum(request.tokens for request in model.requests)
    assert len(byway.sessions()) == 1
    assert byway.ok("exec", "--continue", "/agent").count("finished") == 2
    until(lambda: not byway.pids("agent-thread"))


def test_agents_past_the_limit_wait_even_after_a_crash_and_can_be_stopped(byway, model):
    tasks = [f"t{number}" for number in range(MAX_AT_ONCE + 2)]
    gate = Gate(Text("done"))
    script(model, **{task: [gate] for task in tasks})
    model.steps += [spawn(*tasks)]
    person = Frontend(byway)
    person.submit("go")
    asked(model, MAX_AT_ONCE)

    byway.kill(*byway.pids("main-thread"))

    waiting = [c for c in person.submit("/agent").choices if "waiting to start" in c.detail]
    assert (len(waiting), len(byway.pids("agent-thread"))) == (2, MAX_AT_ONCE)
    person.submit(waiting[-1].value.replace("/agent", "/agent stop"))
    gate.open()
    person.wait_for("turn_ended")
    *finished, last = tool_results(model.requests[-1])
    assert finished == ["done"] * (MAX_AT_ONCE + 1)
    assert "stopped" in last


def test_an_agent_cannot_start_another_and_its_failure_is_mains_tool_error(byway, model):
    script(model, a=[spawn("deeper"), Error(400)])
    model.steps += [spawn("a", " "), Text("coped")]

    assert byway.ok("exec", "go") == "coped"
    assert "spawn_agent" in tool_results(agent_requests(model)[1])[0]
    failed, empty = tool_results(model.requests[-1])
    assert "scripted error" in failed
    assert "non-empty" in empty


def test_an_agents_approval_is_asked_through_main_and_outlives_the_agents_crash(byway, model):
    byway.configure('approvals = "always"')
    script(model, a=[Shell("echo yes >> a.txt"), Shell("touch b.txt"), Text("reported")])
    model.steps += [spawn("a")]
    person = Frontend(byway)
    person.submit("go")
    (first,) = person.wait_for_status(lambda s: s.approvals).approvals
    assert "echo yes" in first.detail

    [agent] = byway.pids("agent-thread")
    os.kill(agent, signal.SIGSTOP)  # So that the answer dies with it.
    person.do(req.Answer(person.session, "once", first.id))
    byway.kill(agent)
    until((byway.project / "a.txt").exists)
    (second,) = person.wait_for_status(lambda s: s.approvals and first not in s.approvals).approvals
    person.do(req.Answer(person.session, "deny", second.id, "not that"))

    person.wait_for("turn_ended")
    assert (byway.project / "a.txt").read_text() == "yes\n"
    assert not (byway.project / "b.txt").exists()
    assert "not that" in tool_results(agent_requests(model)[-1])[-1]


def test_an_agent_in_plan_mode_cannot_write(byway, model):
    script(model, a=[Shell("touch a.txt")])
    model.steps += [spawn("a")]

    byway.ok("exec", "/plan look around")

    assert len(agent_requests(model)) == 2
    assert not (byway.project / "a.txt").exists()


def test_an_agents_tokens_count_against_the_goal_and_its_budget_binds_the_agent(byway, model):
    count = itertools.count()
    model.respond = lambda request: Shell(f"echo {next(count)}") if is_an_agents(request) else None
    model.steps += [spawn("count")]

    assert byway.run("exec", "/goal --budget 5k count").returncode == 1

    costs = [request.tokens for request in model.requests]
    assert sum(costs[:-1]) < 5000 <= sum(costs)
    assert is_an_agents(model.requests[-1])
    assert byway.session()["goal"] == {
        "state": "out_of_budget",
        "spent": sum(costs),
        "budget": 5000,
    }


def test_no_agent_starts_once_the_budget_is_spent(byway, model):
    model.steps += [spawn("a")]

    assert byway.run("exec", "/goal --budget 10 delegate").returncode == 1
    assert len(model.requests) == 1


def test_a_side_pauses_an_agent_and_cannot_start_one(byway, model):
    script(model, a=[gate := Gate(Shell("touch a.txt")), Text("reported")])
    model.steps += [spawn("a"), spawn("from the side"), Text("aside")]
    person = Frontend(byway)
    person.submit("go")
    asked(model, 1)

    side = person.open_side("--context")
    gate.open()
    person.wait_for("tokens_charged")
    person.submit("question", side)
    person.wait_for("turn_ended", thread=side)

    (rollout,) = (byway.data / "agents").iterdir()
    assert json.loads(rollout.read_text().splitlines()[-1])["type"] == "reply_finished"
    person.escape(side)
    person.wait_for("turn_ended")
    assert (byway.project / "a.txt").exists()


def test_an_interrupt_stops_the_agents_and_their_commands(byway, model):
    marker = f"sleeper-of-{byway.root.name}"
    script(model, a=[Shell(f"touch began; exec -a {marker} sleep 600")], b=[Gate(Text("never"))])
    model.steps += [spawn("a", "b")]
    person = Frontend(byway)
    person.submit("go")
    asked(model, 2)
    until((byway.project / "began").exists)

    person.do(req.Interrupt(person.session))

    until(lambda: not byway.pids("agent-thread") and not processes_with(marker))
    assert [choice.detail.split()[0] for choice in person.submit("/agent").choices] == [
        "stopped"
    ] * 2
    assert len(model.requests) == 3


def test_one_agent_can_be_watched_and_stopped_while_the_turn_goes_on(byway, model):
    script(model, a=[Gate(Text("never"))], b=[gate := Gate(Text("from b"))])
    model.steps += [spawn("a", "b")]
    person = Frontend(byway)
    person.submit("go")
    asked(model, 2)
    watch, stop = person.submit(person.submit("/agent").choices[0].value).choices
    agent = until(lambda: person.submit(watch.value).watch, "its rollout")
    shown = person.client.call(req.Attach(agent, 0), Attached)
    assert shown.status.name == "a"

    person.submit(stop.value)
    person.wait_for("tool_finished")
    gate.open()

    assert person.wait_for("turn_ended")["outcome"] == "done"
    first, second = tool_results(model.requests[-1])
    assert ("stopped" in first, second) == (True, "from b")
    with pytest.raises(Refusal, match="has finished"):
        person.submit(stop.value)


@pytest.mark.parametrize("victim", ["agent-thread", "main-thread", "daemon"])
def test_the_work_survives_a_kill_and_no_command_runs_twice(byway, model, victim):
    gate = Gate(Text("reported"))
    script(model, a=[Shell("echo once >> log.txt"), gate, gate])
    model.steps += [spawn("a"), Text("finished")]
    running = byway.start("exec", "go")
    asked(model, 2)

    byway.kill_daemon() if victim == "daemon" else byway.kill(*byway.pids(victim))
    gate.open()

    assert byway.finish(running).stdout == "finished\n"
    assert tool_results(model.requests[-1]) == ["reported"]
    assert (byway.project / "log.txt").read_text() == "once\n"


def test_an_agents_approval_waits_through_a_restart_of_the_daemon(byway, model):
    byway.configure('approvals = "always"')
    script(model, a=[Shell("echo yes >> a.txt"), Text("reported")])
    model.steps += [spawn("a")]
    session = byway.ok("exec", "--detach", "go")
    byway.wait_for_state("awaiting_approval")

    byway.ok("daemon", "restart")
    byway.ok("approve", session)

    byway.wait_for_state("idle")
    assert (byway.project / "a.txt").read_text() == "yes\n"
    assert tool_results(model.requests[-1]) == ["reported"]
