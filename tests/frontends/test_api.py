"""The Python client, mostly through the examples of docs/python.md, each run as a program."""

import contextlib
import re
import sys
from pathlib import Path

from benchmarks.scripted_model import Error, Gate, Shell, Text
from tests.harness import messages, tool_results
from tests.hosts import Hosts, needs_sshd

GUIDE = (Path(__file__).parents[2] / "docs/python.md").read_text()
# A new example breaks this line until it has a test.
SIDE, EVENTS, APPROVALS, HOSTS = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def start(byway, program):
    return byway.start("-c", program, program=sys.executable)


def output(byway, process):
    done = byway.finish(process)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_task_ends_during_a_side_and_its_answer_is_kept(byway, model):
    # Whichever of main and the side asks first, both get the same words.
    model.steps += [Text("answer"), Text("answer"), Text("one line")]

    lines = output(byway, start(byway, SIDE))

    attach = f"To go on in a terminal: byway attach {byway.session()['id']}"
    assert lines == ["answer", "answer", "one line", attach]
    assert b"pytest's -x" not in model.wait(2).body
    assert len(messages(model.wait(2))) == 3
    assert output(byway, start(byway, EVENTS)) == ["done answer", "done one line"]


def test_a_function_decides_approvals_and_the_reply_streams(byway, model):
    model.steps += [Shell("git --version"), Shell("touch denied"), Text("A new one.", deltas=3)]

    assert output(byway, start(byway, APPROVALS)) == ["A new one."]
    assert "git version" in tool_results(model.wait(2))[0]
    assert not (byway.project / "denied").exists()


@needs_sshd
def test_tasks_are_spread_over_several_hosts(byway, model):
    model.steps += [gate := Gate(Text("fine")), Text("fine"), Text("fine")]
    with contextlib.closing(Hosts(byway)) as hosts:
        machines = [hosts.add("build1"), hosts.add("build2")]
        for machine in machines:
            (machine.home / "src/app").mkdir(parents=True)

        running = start(byway, HOSTS)
        model.wait(2)  # One host has taken two tasks while the other is stuck on its first.
        gate.open()

        lines = output(byway, running)
        assert [re.sub(r"build\d", "HOST", line) for line in lines] == [
            f"Audit the {part}. HOST: fine" for part in ("parser", "cache", "scheduler")
        ]
        assert sorted(len(machine.sessions()) for machine in machines) == [1, 2]


FAILURES = """
import byway

with byway.Session() as session:
    for text in ("fail", "/no-such-command"):
        try:
            session.ask(text)
        except byway.Refusal as error:
            print(type(error).__name__)
    with session.side():  # Main is paused, so this waits in its queue.
        task = session.start("never")
        task.interrupt()
    try:
        task.result()
    except byway.Unfinished as error:
        print(error.ending.outcome)
    session.delete()
print(byway.sessions())
"""


def test_failures_are_exceptions_and_the_session_stays_usable(byway, model):
    model.steps += [Error(400)]

    assert output(byway, start(byway, FAILURES)) == ["Unfinished", "Misuse", "interrupted", "()"]


def test_importing_the_package_loads_nothing_else(byway):
    program = "import sys; known = {*sys.modules}; import byway; print({*sys.modules} - known)"

    assert output(byway, start(byway, program)) == ["{'byway'}"]
