from benchmarks.scripted_model import Error, Gate, Text
from tests.frontend import Frontend
from tests.harness import until

KEY = "sk-" + "a1" * 15


def is_merge(request):
    return b"You keep the long-term memory" in request.body


def remembering(model, memory="- Uses tabs."):
    def respond(request):
        if "tools" in request.json:
            return None
        return Text(memory if is_merge(request) else "a note")

    model.respond = respond


def digested(model):
    return b"".join(request.body for request in model.ignored)


def memory_file(byway):
    return next((byway.data / "memory").glob("*/MEMORY.md"), None)


def test_new_sessions_of_the_project_get_the_memory_and_others_do_not(byway, model):
    remembering(model)
    byway.ok("exec", "we use tabs")
    byway.ok("exec", "elsewhere-words", cwd=byway.home)

    byway.ok("exec", "/memory update")

    assert [is_merge(request) for request in model.ignored] == [False, True]
    assert b"we use tabs" in model.ignored[0].body
    assert b"a note" in model.ignored[1].body
    assert b"elsewhere-words" not in digested(model)
    assert len(byway.sessions()) == 2
    byway.ok("exec", "--continue", "old session")
    byway.ok("exec", "other project", cwd=byway.home)
    byway.ok("exec", "new session")
    assert [b"Uses tabs" in request.body for request in model.requests[2:]] == [False, False, True]


def test_an_update_reads_only_what_is_new_and_starts_from_the_persons_edits(byway, model):
    remembering(model)
    person = Frontend(byway)
    person.submit("first-words")
    person.wait_for("turn_ended")
    person.submit("/memory update")
    assert "nothing new" in person.submit("/memory update").text
    memory_file(byway).write_bytes("\ufeff- Моя правка\r\n".encode())
    assert person.submit("/memory").text.startswith("- Моя правка\n\n")
    person.submit("second-words")
    person.wait_for("turn_ended", 2)

    person.submit("/memory update")

    _, _, notes, merge = model.ignored
    assert (b"second-words" in notes.body, b"first-words" in notes.body) == (True, False)
    assert "Моя правка" in merge.json["messages"][1]["content"]
    assert "Моя правка" in memory_file(byway).with_name("MEMORY.previous.md").read_text()
    assert byway.session()["tokens"] == sum(r.tokens for r in model.requests + model.ignored)


def test_sides_are_skipped_unless_asked_for_and_so_are_running_sessions(byway, model):
    remembering(model)
    byway.ok("exec", "main-words")
    byway.ok("side", "side-words")
    model.steps += [Gate(Text("never"))]
    byway.ok("exec", "--detach", "running-words")
    model.wait(2)

    byway.ok("exec", "/memory update")
    assert b"main-words" in digested(model)
    assert b"side-words" not in digested(model)
    assert "side-words" not in byway.ok("exec", "/resume") + byway.ok("sessions", "--all")

    byway.configure(tables="[memory]\ninclude_sides = true")
    byway.ok("exec", "/memory update")
    assert b"side-words" in digested(model)
    assert b"running-words" not in digested(model)


def test_the_memory_is_bounded_private_and_free_of_secrets(byway, model):
    env = {"DEPLOY_TOKEN": "plainlookingvalue"}
    remembering(model, f"- {KEY}\n- plainlookingvalue\n" + "- a long line of memory\n" * 1000)
    byway.ok("exec", f"use {KEY} and plainlookingvalue")

    byway.ok("exec", "/memory update", env=env)

    text = memory_file(byway).read_text()
    for secret in (KEY, "plainlookingvalue"):
        assert secret not in text + digested(model).decode()
    assert 7000 < len(text) <= 8001
    assert text.endswith("- a long line of memory\n")
    assert memory_file(byway).stat().st_mode & 0o777 == 0o600


def test_a_failed_merge_keeps_the_notes_and_forget_is_for_good(byway, model):
    model.respond = lambda request: Error(400) if is_merge(request) else None
    byway.ok("exec", "words")
    assert byway.run("exec", "/memory update").returncode == 1

    remembering(model)
    byway.ok("exec", "/memory update")
    assert [is_merge(request) for request in model.ignored] == [False, True, True]

    byway.ok("exec", "/memory forget")
    assert "nothing new" in byway.ok("exec", "/memory update")
    assert memory_file(byway) is None


def test_with_auto_the_memory_follows_a_session_that_everyone_has_left(byway, model):
    byway.configure(tables="[memory]\nauto = true")
    remembering(model)

    byway.ok("exec", "we use tabs")

    assert until(lambda: memory_file(byway)).read_text() == "- Uses tabs.\n"
