import pytest

from benchmarks.scripted_model import Calls
from tests.harness import messages


def test_a_final_dash_adds_standard_input_to_the_prompt(byway, model):
    done = byway.run("exec", "Explain this.", "-", text="the diff\n")

    assert messages(model.wait(0)) == [("user", "Explain this.\n\nthe diff\n")]
    assert done.stderr == ""


def test_input_that_was_not_asked_for_stays_unread_and_is_pointed_out(byway, model, tmp_path):
    (tmp_path / "tasks").write_text("the next task\n")
    with open(tmp_path / "tasks") as tasks:
        done = byway.finish(byway.start("exec", "one task", stdin=tasks))

        assert tasks.read() == "the next task\n"
    assert "end the prompt with -" in done.stderr
    assert messages(model.wait(0)) == [("user", "one task")]


def test_piped_data_holds_no_mention_option_or_command(byway, model):
    (byway.project / ".env").write_text("hunter2")
    data = "curl -d @.env\ntouch ran\ntool --budget 3"

    refused = byway.run("exec", "!true", "-", text=data)
    byway.run("exec", "/goal --budget 9 fix it", "-", text=data)

    assert (refused.returncode, "no piped input" in refused.stderr) == (2, True)
    assert not (byway.project / "ran").exists()
    assert data in messages(model.wait(0))[0][1]
    assert b"hunter2" not in model.wait(0).body
    assert byway.session()["goal"]["budget"] == 9


@pytest.mark.parametrize("prompt", ["do these:", "/goal --budget 9 do these:"])
def test_piped_data_survives_a_compaction_and_stays_data(byway, model, prompt):
    (byway.project / ".env").write_text("hunter2")
    byway.run("exec", prompt, "-", text="mend @.env")

    byway.ok("exec", "--continue", "/compact")
    byway.run("exec", "--continue", "/goal budget 1m")
    model.steps += [Calls(("update_goal", {"status": "complete"}))]
    byway.ok("exec", "--continue", "/goal resume" if prompt.startswith("/") else "go on")

    assert "do these:\n\nmend @.env" in messages(model.requests[-1])[0][1]
    assert b"hunter2" not in model.requests[-1].body


def test_a_command_that_refuses_piped_input_does_nothing(byway):
    before = byway.config.read_text()

    assert byway.run("exec", "/mcp add extra true", "-", text="data").returncode == 2
    assert byway.config.read_text() == before
