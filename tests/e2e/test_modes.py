import pytest

from benchmarks.scripted_model import Calls, Shell, Text
from byway.runtime.errors import Misuse, Refusal
from tests.frontend import Frontend
from tests.harness import messages


def system(request):
    return request.json["messages"][0]["content"]


def test_a_plan_changes_nothing_until_it_is_accepted_even_with_the_sandbox_off(byway, model):
    byway.configure('sandbox = "off"')
    attempts = Calls(
        ("shell", {"command": "touch a"}),
        ("shell", {"command": "touch b", "escalate": True}),
        ("write_file", {"path": "c", "content": ""}),
    )
    model.steps += [attempts, Text("1. Make d."), Shell("touch d"), Text("made")]

    assert byway.ok("exec", "/plan make a file") == "1. Make d."
    assert list(byway.project.iterdir()) == []
    assert "/plan --accept" in byway.ok("exec", "--continue", "/plan")
    assert byway.ok("exec", "--continue", "/plan --accept") == "made"

    assert [path.name for path in byway.project.iterdir()] == ["d"]
    assert "plan mode" in system(model.wait(0))
    assert system(model.wait(2)) == system(model.wait(0))


def test_an_edited_plan_is_what_gets_accepted_and_the_earlier_mode_returns(byway, model):
    model.steps += [Text("1. Use tabs.")]
    person = Frontend(byway)
    person.submit("/collab pair")
    person.submit("/plan")
    with pytest.raises(Refusal, match="no finished plan"):
        person.submit("/plan --accept")
    person.submit("reformat")
    person.wait_for("turn_ended")
    _, edit, keep = person.submit("/plan --decide").choices
    person.submit(keep.value)
    assert person.status().mode == "plan"

    person.submit(person.submit(edit.value).draft.replace("tabs", "spaces"))

    assert messages(model.wait(1))[-1][1].endswith("1. Use spaces.")
    assert person.wait_for_status(lambda s: s.mode == "pair").sandbox == "workspace-write"


def test_a_mode_or_a_personality_is_appended_and_the_prefix_stays(byway, model):
    person = Frontend(byway)
    person.submit("one")
    person.wait_for("turn_ended")

    person.submit("/collab Execute")
    person.submit("/personality concise")
    person.submit("two")

    first, second = (model.wait(number).json for number in range(2))
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert second["tools"] == first["tools"]
    assert b"without asking questions" in model.wait(1).body
    assert b"as few words" in model.wait(1).body
    assert [c.label for c in person.submit("/collab").choices if c.current] == ["execute"]
    with pytest.raises(Misuse, match="default, plan, pair, execute"):
        person.submit("/collab solo")


def test_the_language_and_the_personality_are_saved_for_every_session(byway, model):
    byway.configure("# my own note")

    assert "Русский" in byway.ok("exec", "/locale ru")
    byway.ok("exec", "/personality teacher")

    assert byway.sessions() == []
    assert "# my own note" in byway.config.read_text()
    assert "Модель" in byway.ok("exec", "/status")
    byway.ok("exec", "привет")
    assert "Russian" in system(model.wait(0))
    assert "teach" in system(model.wait(0))


def test_approvals_and_the_sandbox_are_chosen_for_this_session_alone(byway, model):
    model.steps += [Shell("touch a")]
    person = Frontend(byway)

    assert person.submit("/approvals always read-only").chosen == ("approvals", "sandbox")
    person.submit("go")

    assert person.wait_for_status(lambda s: s.approvals).sandbox == "read-only"
    assert "on-request" in byway.ok("exec", "/status")


def test_debug_config_names_each_values_layer_and_hides_secrets(byway):
    byway.configure(
        "network = true",
        'api_key_env = "MY_KEY"',
        """
        [mcp.local]
        command = "true"
        args = ["--token", "hush1", "--api-key=hush2", "--verbose"]
        env = { PLAIN = "hush3" }
        [mcp.far]
        url = "http://me:hush4@127.0.0.1:1/mcp?sig=hush5"
        headers = { X-Thing = "hush6" }
        """,
    )

    shown = byway.ok("exec", "--approvals", "never", "/debug-config", env={"MY_KEY": "hush7"})

    rows = {" ".join(line.split()) for line in shown.splitlines()}
    assert rows >= {
        f"network = true # {byway.config}",
        'approvals = "never" # flags',
        'sandbox = "workspace-write" # defaults',
        f'providers.local.api_key_env = "MY_KEY" # {byway.config}',
    }
    assert "--verbose" in shown
    assert "hush" not in shown
