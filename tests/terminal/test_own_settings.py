"""Frontends of one session have flags and folders of their own."""

import pytest

from benchmarks.scripted_model import Gate, Shell, Text
from byway.runtime.protocol.requests import Submit
from tests.frontend import Frontend
from tests.terminal.driver import SIDE_LINE


def in_a_side(window, model, command):
    model.steps += [Shell(command), Text("side done")]
    window.send("/side go")
    window.wait_for(SIDE_LINE, "side done")


def test_each_terminal_shows_what_its_own_next_turn_would_get(terminal, byway):
    byway.ok("exec", "hello")
    loose = terminal("--continue", "--sandbox", "off", "--model", "local/flagged")
    loose.wait_for("local/flagged · sandbox off")
    loose.type("/he")
    loose.wait_for("/help")
    loose.press("C-c")
    plain = terminal("--continue")
    byway.ok("exec", "--continue", "--sandbox", "read-only", "again")

    for window, sandbox in ((loose, "off"), (plain, "workspace-write")):
        window.wait_for("again")
        window.wait_for_no("Working")
        window.send("/status")
        rows = [row.split() for row in window.wait_for("Frontends").split("\n")]
        assert ["Sandbox", sandbox] in rows
    assert "local/flagged · sandbox off" in loose.screen()
    assert "· sandbox" not in plain.screen()


def test_a_side_takes_neither_the_flags_nor_the_folder_of_a_visitor(terminal, byway, model):
    (other := byway.root / "other").mkdir()
    byway.ok("exec", "hello")
    window = terminal("--continue")
    byway.ok("exec", "--session", byway.session()["id"], "--sandbox", "off", "visit", cwd=other)

    in_a_side(window, model, f"touch here {other}/there")

    assert [*byway.project.iterdir(), *other.iterdir()] == [byway.project / "here"]


@pytest.mark.parametrize(("earlier", "made"), [("off", ["here"]), ("read-only", [])])
def test_a_scripts_side_inherits_only_a_narrower_sandbox(byway, model, earlier, made):
    byway.ok("exec", "--sandbox", earlier, "hello")
    model.steps += [Shell(f"touch here {byway.root}/there"), Text("done")]

    byway.ok("side", "go")

    assert [path.name for path in byway.project.iterdir()] == made
    assert not (byway.root / "there").exists()


@pytest.mark.parametrize(
    ("mains", "sides"), [("workspace-write", "read-only"), ("read-only", "off")]
)
def test_a_sides_flag_can_only_narrow_a_running_turns_sandbox(byway, model, mains, sides):
    model.steps += [Gate(Text("main done")), Shell("touch here"), Text("side done")]
    byway.ok("exec", "--detach", "--sandbox", mains, "work")
    model.wait(0)

    assert byway.ok("side", "--sandbox", sides, "go") == "side done"

    assert list(byway.project.iterdir()) == []


def test_nobody_joins_an_unconfined_side_unawares(terminal, byway):
    byway.ok("exec", "hello")
    loose = terminal("--continue", "--sandbox", "off")
    loose.send("/side")
    assert "sandbox off:" not in loose.wait_for(SIDE_LINE)
    strict, plain = terminal("--continue", "--sandbox", "read-only"), terminal("--continue")

    strict.send("/side")
    plain.send("/side")

    assert SIDE_LINE not in strict.wait_for("wider rights")
    plain.wait_for(SIDE_LINE, "sandbox off:")


def test_a_scripts_side_can_reverse_a_configured_default(byway, model):
    byway.configure(tables="[side]\nread_only = true")
    model.steps += [Shell("touch first"), Text("done"), Shell("touch second"), Text("done")]

    byway.ok("side", "go")
    byway.ok("side", "--no-read-only", "go")

    assert [path.name for path in byway.project.iterdir()] == ["second"]


def test_one_frontends_model_flag_does_not_undo_anothers_command(byway, model):
    flagged = Frontend(byway)
    other = Frontend(byway, flagged.session)
    flags = {"model": "local/flagged"}

    flagged.do(Submit(flagged.session, "one", flags=flags))
    flagged.wait_for("turn_ended")
    other.submit("/model local/chosen")
    flagged.do(Submit(flagged.session, "two", flags=flags))
    other.submit("three")

    assert [model.wait(n).json["model"] for n in range(3)] == ["flagged", "flagged", "chosen"]
