import pytest

from benchmarks.scripted_model import Shell, Text
from byway.runtime.errors import Misuse
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached
from tests.frontend import Frontend
from tests.harness import let_file_times_advance, messages, tool_results


def talked(byway, *texts):
    person = Frontend(byway)
    for number, text in enumerate(texts, 1):
        person.submit(text)
        person.wait_for("turn_ended", number)
    return person


def test_sessions_are_listed_renamed_and_resumed_by_name_or_prefix(byway):
    old, person = talked(byway, "the old one"), talked(byway, "the new one")
    let_file_times_advance()  # Sessions are listed by the times of their files.
    old.submit('/rename "Старая  работа"')

    listed = person.submit("/resume").choices

    assert [(choice.label, choice.current) for choice in listed] == [
        (f"{old.session}  Старая работа", False),
        (f"{person.session}  the new one", True),
    ]
    for query in (listed[0].value, "/resume Старая работа", f"/sessions {old.session[:8]}"):
        assert person.submit(query).switch == old.session
    with pytest.raises(Misuse, match="no session"):
        person.submit("/resume nothing")
    fresh = person.submit("/new")
    assert (fresh.action, fresh.switch in (old.session, person.session)) == ("new", False)
    assert old.session in byway.ok("exec", "/sessions")
    assert old.session not in byway.ok("exec", "/sessions", cwd=byway.home)
    assert old.session in byway.ok("exec", "/sessions --all", cwd=byway.home)
    byway.ok("exec", "/rename nothing yet")
    assert len(byway.sessions()) == 2


@pytest.mark.parametrize("words", [["/plan"], ["/rename a"], ["--detach", "/approvals always"]])
def test_exec_claims_no_effect_for_a_choice_that_no_session_keeps(byway, words):
    alone = byway.run("exec", *words)
    byway.ok("exec", "hello")
    kept = byway.run("exec", "--continue", *words)

    assert (alone.stdout, alone.stderr[:19]) == ("", "Nothing was changed")
    assert kept.stdout
    assert "Nothing was changed" not in kept.stderr


def test_cd_leads_out_of_a_folder_that_has_been_deleted(byway):
    (gone := byway.project / "gone").mkdir()
    person = talked(byway, "hello")
    person.submit("/cd gone")
    gone.rmdir()

    person.submit("/cd ..")

    assert byway.session()["cwd"] == str(byway.project)


def test_cd_moves_commands_instructions_and_the_listing(byway, model):
    other = byway.root / "other folder"
    other.mkdir()
    (other / "AGENTS.md").write_text("rules-of-the-other\n")
    person = talked(byway, "here")
    model.steps += [Shell("pwd; touch made")]
    with pytest.raises(Misuse, match="no folder"):
        person.submit("/cd nowhere")

    person.submit("/cd ../other folder/")
    person.submit("there")

    assert str(other) in tool_results(model.wait(2))[0]
    assert b"rules-of-the-other" in model.wait(1).body
    assert (other / "made").exists()
    assert byway.session()["cwd"] == person.status().cwd == str(other)


def test_a_fork_has_the_same_prefix_and_history_but_its_own_future_and_tokens(byway, model):
    model.steps += [Shell("echo hi"), Text("one")]
    person = talked(byway, "first")

    fork = byway.ok("exec", "--continue", "/fork")

    assert (byway.session()["id"], byway.session()["tokens"]) == (fork, 0)
    assert Frontend(byway, fork).client.call(req.Attach(fork, 0), Attached).status.context > 500
    byway.ok("exec", "--session", fork, "next")
    byway.ok("exec", "--session", person.session, "next")
    assert model.wait(2).json["messages"] == model.wait(3).json["messages"]
    numbers = [event["seq"] for event in byway.events(fork)]
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_fork_can_go_back_to_a_message_from_before_a_compaction(byway, model):
    model.steps += [Text("one"), Text("two")]
    person = talked(byway, "first", "second", "/compact", "third")
    whole, _, second, _ = person.submit("/fork").choices

    back = person.submit(second.value)
    Frontend(byway, back.switch).submit("second, edited")

    assert back.draft == "second"
    assert messages(model.wait(3)) == [
        ("user", "first"),
        ("assistant", "one"),
        ("user", "second, edited"),
    ]
    copy = person.submit(whole.value).switch
    (listed,) = (session for session in byway.sessions() if session["id"] == copy)
    assert (listed["name"], listed["tokens"]) == ("first (fork)", 0)
    with pytest.raises(Misuse, match="has 3"):
        person.submit("/fork 4")


def test_a_fork_of_a_busy_session_is_at_rest_and_runs_nothing_again(byway, model):
    model.steps += [Shell("sleep 600")]
    person = Frontend(byway)
    person.submit("/goal keep busy")
    person.wait_for("tool_started")
    person.submit("queued words")

    fork = Frontend(byway, person.submit("/fork all").switch)
    fork.submit("hello")

    assert [role for role, _ in messages(model.wait(1))] == ["user", "assistant", "tool", "user"]
    assert b"queued words" not in model.wait(1).body
    assert fork.wait_for_status(lambda s: s.state == "idle").goal is None
    assert person.status().state == "running"


def test_a_past_side_is_reopened_with_its_history_and_limits_and_charged_once(byway, model):
    model.steps += [Text("main"), Text("aside"), Shell("touch a"), Text("again")]
    person = talked(byway, "task")
    byway.ok("side", "--read-only", "what is a monad?")
    (choice,) = person.submit("/sides").choices
    short = choice.label.split()[0]
    assert "what is a monad?" in choice.label
    assert "aside" in byway.ok("exec", "--continue", choice.value)

    assert byway.ok("exec", "--continue", f"/sides reopen {short} and a functor?") == "again"

    assert messages(model.wait(2)) == [
        ("user", "what is a monad?"),
        ("assistant", "aside"),
        ("user", "and a functor?"),
    ]
    assert not (byway.project / "a").exists()
    assert byway.session()["tokens"] == sum(request.tokens for request in model.requests)
    reopen, _ = person.submit(choice.value).choices
    assert person.submit(reopen.value).side == f"{person.session}-{short}"


@pytest.mark.parametrize("flags", [(), ("--context",)])
def test_a_promoted_side_is_a_full_session_with_what_the_side_saw(byway, model, flags):
    model.steps += [Text("main"), Text("aside")]
    person = talked(byway, "task")
    byway.ok("side", *flags, "question")
    person.submit("later words")
    person.wait_for("turn_ended", 2)

    promoted = byway.ok("exec", "--continue", "/sides promote")
    byway.ok("exec", "--session", promoted, "go on")

    inherited = [("user", "task"), ("assistant", "main")] if flags else []
    own = [("user", "question"), ("assistant", "aside"), ("user", "go on")]
    assert messages(model.wait(3)) == inherited + own
    assert model.wait(3).json["messages"][0] == model.wait(0).json["messages"][0]
    assert model.wait(3).json["tools"] == model.wait(0).json["tools"]
    assert (byway.session()["name"], byway.session()["tokens"]) == (
        "question",
        model.wait(3).tokens,
    )


def test_a_session_that_was_only_opened_stays_in_its_folders_list(byway):
    byway.ok("exec", "words")
    session = byway.session()["id"]
    byway.ok("daemon", "stop")

    Frontend(byway, session)

    assert session in byway.ok("sessions")
