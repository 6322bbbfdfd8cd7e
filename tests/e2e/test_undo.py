import os

import pytest

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from tests.frontend import Frontend
from tests.harness import let_file_times_advance, until
from tests.projects import Project


@pytest.fixture
def project(byway):
    return Project(byway.root).commit({"a.txt": "one\n"})


def test_undo_takes_back_each_turn_and_the_model_learns_of_it(byway, model, project):
    model.steps += [Calls(("write_file", {"path": "new.txt", "content": "new\n"}))]
    model.steps += [Shell("echo two > a.txt"), Text("done"), Shell("rm a.txt"), Text("done")]
    byway.ok("exec", "edit")
    assert "-one\n+two" in byway.ok("side", "/diff")
    byway.ok("exec", "--continue", "delete")
    session = byway.session()["id"]
    until(lambda: [event["count"] for event in byway.events(session, "files_changed")] == [2, 1])
    byway.ok("daemon", "stop")

    assert "“delete”.\nRestored: a.txt\n" in byway.ok("exec", "--continue", "/undo")
    assert project.files() == {"a.txt": b"two\n", "new.txt": b"new\n"}
    assert "Restored: a.txt\nRemoved: new.txt\n" in byway.ok("exec", "--continue", "/undo")
    assert project.files() == {"a.txt": b"one\n"}

    byway.ok("exec", "--continue", "and now?")
    assert b"Removed: new.txt" in model.wait(5).body


def test_an_edit_by_the_person_during_the_turn_is_not_taken_for_the_turns(byway, model, project):
    model.steps += [Shell("echo two > a.txt"), gate := Gate(Text("done"))]
    running = byway.start("exec", "edit")
    model.wait(1)
    let_file_times_advance()
    project.write({"mine.txt": "mine\n"})
    gate.open()
    byway.finish(running)

    stopped = byway.run("exec", "--continue", "/undo")
    assert (stopped.returncode, "mine.txt" in stopped.stderr) == (1, True)
    byway.ok("exec", "--continue", "/undo rest")

    assert project.files() == {"a.txt": b"one\n", "mine.txt": b"mine\n"}


@pytest.mark.parametrize("option", ["", "--parallel"])
def test_a_sides_edits_are_announced_and_left_alone(byway, model, project, option):
    model.steps += [Shell("echo two > a.txt; until [ -e ../go ]; do sleep 0.02; done")]
    model.steps += [Shell("echo side > side.txt"), Text("aside")]
    model.steps += [Shell("touch late.txt"), Text("done")]
    terminal = Frontend(byway)
    terminal.submit("edit")
    until(lambda: project.files()["a.txt"] == b"two\n")
    side = terminal.open_side(f"{option} write")
    terminal.wait_for("turn_ended", thread=side)

    assert "side.txt" in terminal.escape(side).warnings[0]
    (byway.root / "go").touch()
    terminal.wait_for("files_changed")

    assert "a side changed them: side.txt" in byway.run("exec", "--continue", "/undo").stderr
    byway.ok("exec", "--continue", "go on")
    assert b"side.txt" not in model.requests[-1].body
    assert project.files() == {"a.txt": b"one\n", "side.txt": b"side\n"}


def test_a_turn_that_outlives_a_crash_is_undone_whole(byway, model, project):
    model.steps += [Shell("echo two > a.txt"), Gate(Text("lost")), Shell("touch b"), Text("done")]
    running = byway.start("exec", "edit")
    model.wait(1)

    byway.kill(*byway.pids("main-thread"))
    assert byway.finish(running).stdout == "done\n"
    byway.ok("exec", "--continue", "/undo")

    assert project.files() == {"a.txt": b"one\n"}


def test_without_git_turns_still_run_and_say_that_undo_will_not(byway, model):
    byway.configure('sandbox = "off"')
    model.steps += [Calls(("write_file", {"path": "a", "content": "x"})), Text("done")]

    done = byway.run("exec", "edit", env={"PATH": "/nowhere"})

    assert (done.stdout, (byway.project / "a").read_text()) == ("done\n", "x")
    assert done.stderr.count("/undo will not work") == 1


def test_a_20_mb_diff_arrives_whole(byway, project):
    text = "".join(f"line {number} {'x' * 90}\n" for number in range(200_000))
    project.write({"big.txt": text})

    assert byway.ok("exec", "/diff").count("\n+line ") == 200_000
    assert byway.sessions() == []


def test_everyone_who_leaves_a_side_is_told_what_it_has_changed(byway, model, project):
    model.steps += [Shell("touch first"), Text("made"), Shell("touch second"), Text("made")]
    opener = Frontend(byway)
    side = opener.open_side("make one")
    opener.wait_for("turn_ended", thread=side)
    joiner = Frontend(byway, opener.session)
    joiner.open_side()

    assert opener.escape(side).warnings == ("The side conversation changed: first",)

    joiner.submit("and another", side)
    joiner.wait_for("turn_ended", 2, thread=side)
    assert joiner.escape(side).warnings == ("The side conversation changed: first, second",)


def write(name):
    return Calls(("write_file", {"path": name, "content": "written\n"}))


@pytest.mark.parametrize("writer", ["exec", "side"])
def test_undo_spares_what_another_session_wrote_during_a_command(byway, model, project, writer):
    byway.ok("exec", "hello", cwd=byway.root)
    other = byway.session()["id"]
    byway.ok("exec", "--session", other, f"/cd {byway.project}")
    model.steps += [write("mine.txt"), Shell("echo two > a.txt; cat go"), write("theirs.txt")]
    os.mkfifo(byway.project / "go")
    session = byway.ok("exec", "--detach", "long work")
    until(lambda: (byway.project / "a.txt").read_text() == "two\n")
    byway.ok("exec", "--session", session, "/fork")
    byway.ok(writer, "--session", other, "other work")
    (byway.project / "go").write_text("")

    refusal = byway.run("exec", "--session", session, "/undo").stderr
    byway.ok("exec", "--session", session, "/undo rest")

    assert ("theirs.txt" in refusal, "mine.txt" in refusal) == (True, False)
    assert project.files() == {"a.txt": b"one\n", "theirs.txt": b"written\n"}
