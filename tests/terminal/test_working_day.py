import subprocess

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from tests.harness import messages
from tests.terminal.driver import EXITED, SIDE_LINE

FINDINGS = (
    '{"findings": [{"severity": "high", "file": "NOTES.md", "line": 1, "title": "Too thin"}]}'
)
MARKERS = (b"first-marker", b"second-marker")


def ask_aside(window, question, answer):
    window.send(f"/side {question}")
    window.wait_for(SIDE_LINE, answer)
    window.press("Escape")
    window.wait_for_no(SIDE_LINE)


def test_a_working_day_with_sides_that_leave_no_trace(byway, model, terminal):
    subprocess.run(["git", "init", "-q"], cwd=byway.project, env=byway.env, check=True)
    (byway.project / "app.py").write_text("the_source = 1\n")
    window = terminal()

    model.steps += [Shell("echo working"), held := Gate(Shell("echo still working"))]
    window.send("/goal --budget 900k document the app")
    model.wait(1)
    model.steps += [Text("A concept, explained.")]
    ask_aside(window, "what is first-marker?", "A concept, explained.")

    model.steps += [about_the_file := Gate(Text("It sets one name."))]
    window.send("what does @app.py do")
    window.wait_for_draft("")
    window.wait_for("↳ what does @app.py do")
    held.open()
    assert b"the_source" in model.wait(3).body
    model.steps += [Text("Another aside.")]
    ask_aside(window, "and second-marker?", "Another aside.")

    model.steps += [Calls(("write_file", {"path": "NOTES.md", "content": "# Notes\n"}))]
    model.steps += [Calls(("update_goal", {"status": "complete"})), Text("Documented.")]
    about_the_file.open()
    window.wait_for("Documented.")
    for_the_goal = [request for n, request in enumerate(model.requests) if n not in (2, 4)]

    model.steps += [Text(FINDINGS)]
    window.send("/review")
    window.wait_for("Too thin", "Esc close")
    window.type("/side")
    window.wait_for("/side")
    window.press("Enter")
    window.wait_for("/side is unavailable during code review")
    window.press("Escape")
    window.wait_for_no("Esc close")

    window.send("/compact")
    window.wait_for("replaced by a summary")
    window.send("/quit")
    window.wait_for(f"{EXITED}0]")

    window = terminal()
    window.send("/resume")
    window.wait_for("document the app", "Type to filter")
    window.press("Enter")
    window.wait_for("replaced by a summary")
    window.send("/memory update")
    window.wait_for("updated memory")

    assert (byway.project / "NOTES.md").read_text() == "# Notes\n"
    assert len(model.ignored) == 3  # The summary, the notes and the merge.
    for marker, own in zip(MARKERS, (model.wait(2), model.wait(4)), strict=True):
        assert [r for r in model.requests + model.ignored if marker in r.body] == [own]
    spent = sum(request.tokens for request in for_the_goal)
    assert byway.session()["goal"] == {"state": "complete", "spent": spent, "budget": 900_000}


def test_a_plan_is_accepted_from_a_picker_and_a_fork_goes_back_to_edit_it(model, terminal):
    model.steps += [Text("The plan."), Text("Carried out.")]
    window = terminal()

    window.send("/plan tidy up")
    window.wait_for("Accept the plan", "Keep planning")
    window.press("Enter")
    window.wait_for("Carried out.")
    window.wait_for_no("plan mode")

    window.send("/fork")
    window.wait_for("The whole session")
    window.press("Up", "Enter")
    window.wait_for_draft("tidy up")
    window.send(" the docs")

    assert messages(model.wait(2))[-1] == ("user", "tidy up the docs")
    assert b"The plan." not in model.wait(2).body


def test_a_sub_agent_is_watched_from_a_picker_and_stopped(model, terminal):
    model.steps += [Calls(("spawn_agent", {"task": "look about"})), Shell("echo its-own-step")]
    model.steps += [Gate(Text("never")), Text("Went on alone.")]
    window = terminal()
    window.send("delegate")
    model.wait(2)

    window.send("/agent")
    window.wait_for("running ·")
    window.press("Enter")
    window.wait_for("Watch it")
    window.press("Enter")
    window.wait_for("Watching a sub-agent", "its-own-step")
    window.press("Escape")
    window.wait_for_no("Watching a sub-agent")
    window.send("/agent stop")

    window.wait_for("Went on alone.")
