from benchmarks.scripted_model import Text
from byway.runtime.commands import table
from byway.runtime.errors import Refusal
from tests.frontend import Frontend

IN_SIDE = {"help", "status", "quit", "copy", "diff", "mention", "expand", "collapse", "carry"}


def refusal(person, text, thread=""):
    try:
        done = person.submit(text, thread)
    except Refusal as error:
        return str(error)
    if done.side:
        person.escape(done.side)
    return ""


def listed(person, thread=""):
    lines = person.submit("/help", thread).text.splitlines()
    return {line.split()[0][1:] for line in lines if line.startswith("/")}


def test_in_a_side_every_command_follows_its_flag(byway, model):
    model.steps += [Text("aside")]
    person = Frontend(byway)
    side = person.open_side("question")
    person.wait_for("turn_ended", thread=side)

    refusals = {name: refusal(person, f"/{name}", side) for name in table.commands()}

    gated = {
        n for n, text in refusals.items() if text == f"/{n} is unavailable in a side conversation"
    }
    assert gated == {name for name, command in table.commands().items() if not command.in_side}
    assert refusals.keys() - gated == listed(person, side) == IN_SIDE


def test_in_main_every_command_but_carry_reaches_a_working_handler(byway):
    person = Frontend(byway)

    refusals = {name: refusal(person, f"/{name}") for name in table.commands()}

    assert [name for name, text in refusals.items() if "side conversation" in text] == ["carry"]
    assert {name: text for name, text in refusals.items() if "daemon.log" in text} == {}
    assert listed(person) == table.commands().keys() - {"carry"}


def test_without_the_terminal_help_marks_the_commands_that_need_it(byway):
    marked = [line for line in byway.ok("exec", "/help").splitlines() if "needs the term" in line]
    needing = [name for name, c in table.commands().items() if c.terminal and c.in_main]

    assert [line.split()[0][1:] for line in marked] == needing
    assert byway.run("exec", "/new").returncode == 1
