"""A sender's environment is kept while work needs it, and no longer."""

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from tests.frontend import Frontend
from tests.processes import read


def visit(byway, session, times):
    """Look in and leave, as a script that polls /status does."""
    for _ in range(times):
        visitor = Frontend(byway, session)
        visitor.submit("/status")
        visitor.client.close()


def test_a_detached_turns_sub_agent_has_its_environment_after_many_visitors(byway, model):
    gate = Gate(Calls(("spawn_agent", {"task": "look"})))
    model.steps += [gate, Shell("echo $WHO > who"), Text("looked"), Text("done")]
    session = byway.ok("exec", "--detach", "work", env={"WHO": "sender"})
    model.wait(0)

    visit(byway, session, 300)
    gate.open()

    model.wait(3)
    assert (byway.project / "who").read_text() == "sender\n"


def test_visitors_environments_do_not_pile_up(byway):
    def resident_mib():
        return [int(read(pid, "statm").split()[1]) >> 8 for pid in pids]

    resident = Frontend(byway)
    pids = [byway.daemon()["pid"], *byway.pids("main-thread")]
    byway.env["BALLAST"] = "x" * (1 << 20)
    visit(byway, resident.session, 10)
    before = resident_mib()

    visit(byway, resident.session, 100)

    del byway.env["BALLAST"]  # No program can be started with it.
    assert max(now - then for now, then in zip(resident_mib(), before, strict=True)) < 40


def test_running_and_queued_turns_keep_their_environments_when_main_dies(byway, model):
    note = Shell("echo $WHO >> who")
    model.steps += [Gate(Text("never sent")), note, Text("one done"), note]
    session = byway.ok("exec", "--detach", "one", env={"WHO": "first"})
    model.wait(0)
    byway.ok("exec", "--detach", "--continue", "two", env={"WHO": "second"})
    visit(byway, session, 1)

    byway.kill(*byway.pids("main-thread"))

    model.wait(4)
    assert (byway.project / "who").read_text() == "first\nsecond\n"


def test_after_a_restart_the_approver_supplies_the_environment_and_no_visitor(byway, model):
    escalated = Calls(("shell", {"command": "echo $WHO >> who", "escalate": True}))
    model.steps += [escalated, gate := Gate(Text("one done")), Shell("echo $WHO >> who")]
    session = byway.ok("exec", "--detach", "one")
    byway.ok("exec", "--detach", "--continue", "two")
    byway.wait_for_state("awaiting_approval")
    byway.ok("daemon", "restart")

    byway.ok("exec", "--continue", "/status", env={"WHO": "early visitor"})
    byway.ok("approve", session, env={"WHO": "approver"})
    byway.ok("exec", "--continue", "/status", env={"WHO": "late visitor"})
    gate.open()

    model.wait(3)
    assert (byway.project / "who").read_text() == "approver\napprover\n"


def test_after_a_crash_a_goal_stays_with_the_frontend_that_reconnected(byway, model):
    gate = Gate(Text("a start"))
    model.steps += [Gate(Text("never sent")), gate, Shell("echo $WHO > who"), Gate(Text("held"))]
    session = byway.ok("exec", "--detach", "/goal work")
    model.wait(0)
    byway.env["WHO"] = "attached"
    attached = Frontend(byway, session)

    byway.kill_daemon()
    attached.round_trip()
    byway.ok("exec", "--continue", "/goal", env={"WHO": "visitor"})
    gate.open()

    model.wait(3)
    assert (byway.project / "who").read_text() == "attached\n"
