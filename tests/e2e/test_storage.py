"""Full disks, and rollouts that are cut, damaged, old or too new."""

import json
import resource
import shutil
from pathlib import Path

import pytest

from benchmarks.scripted_model import Gate, Hang, Shell, Text
from tests.frontend import Frontend
from tests.harness import messages, tool_results

SAMPLE = Path(__file__).parent.parent / "samples" / "format-1.jsonl"


def limit_file_size(byway, size):
    """Make the writer's disk full past `size` bytes; None makes room again."""
    [writer] = byway.pids("rollout-writer")
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(writer, resource.RLIMIT_FSIZE, (size or unlimited, unlimited))


def stored(byway, *prompts):
    for number, prompt in enumerate(prompts):
        byway.ok("exec", *["--continue"] * bool(number), prompt)
    session = byway.session()["id"]
    byway.ok("daemon", "stop")
    return session, byway.rollout(session)


def test_a_full_disk_stops_the_turn_before_it_acts_and_room_lets_it_go_on(byway, model):
    model.steps += [gate := Gate(Shell("touch acted")), Text("done")]
    person = Frontend(byway)
    person.submit("work")
    person.wait_for("request_sent")
    limit_file_size(byway, byway.rollout(person.session).stat().st_size + 20)

    gate.open()

    assert "Cannot write" in person.wait_for_status(lambda s: s.storage_error).storage_error
    refused = byway.run("exec", "--continue", "more")
    assert (refused.returncode, "Cannot write" in refused.stderr) == (1, True)
    assert not (byway.project / "acted").exists()
    limit_file_size(byway, None)
    assert person.wait_for("turn_ended")["answer"] == "done"
    assert (byway.project / "acted").exists()
    lines = byway.rollout(person.session).read_text().splitlines()
    assert [json.loads(line)["seq"] for line in lines] == list(range(1, len(lines) + 1))


def test_exec_gives_up_on_a_full_disk_and_its_turn_does_not_run_later(byway, model):
    byway.ok("exec", "first")
    limit_file_size(byway, 100)
    model.steps += [Shell("touch acted")]

    done = byway.run("exec", "--continue", "second")

    assert (done.returncode, "Cannot write" in done.stderr) == (1, True)
    limit_file_size(byway, None)
    byway.wait_for_state("interrupted")
    assert not (byway.project / "acted").exists()


def test_a_rollout_cut_in_its_last_line_resumes_twice(byway, model):
    session, path = stored(byway, "one")
    whole = path.read_text().splitlines()[:-1]
    path.write_bytes(path.read_bytes()[:-20])

    for prompt in ("two", "three"):
        assert byway.ok("exec", "--continue", prompt) == "ok"
        byway.ok("daemon", "stop")

    assert path.read_text().splitlines()[: len(whole)] == whole
    assert [json.loads(line) for line in path.read_text().splitlines()] == byway.events(session)
    assert [text for _, text in messages(model.wait(2))] == ["one", "ok", "two", "ok", "three"]


def test_a_damaged_rollout_opens_and_says_what_was_skipped(byway, model):
    model.steps += [Shell("echo hello")]
    _, path = stored(byway, "one")
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join(b"\0" * len(x) if b'"tool_finished"' in x else x for x in lines))

    done = byway.run("exec", "--continue", "two")

    assert (done.stdout, done.stderr.count("Skipped damaged lines (1)")) == ("ok\n", 1)
    assert "unknown" in tool_results(model.wait(2))[0]


def test_a_rollout_from_a_newer_version_is_refused_untouched(byway):
    session, path = stored(byway, "one")
    path.write_text(newer := path.read_text().replace('"format":1', '"format":2'))

    done = byway.run("exec", "--session", session, "two")

    assert (done.returncode, "newer Byway" in done.stderr) == (1, True)
    assert path.read_text() == newer


def test_the_index_is_rebuilt_from_the_rollouts(byway):
    stored(byway, "one")
    before = byway.sessions()

    (byway.data / "index.sqlite").write_text("not a database")

    assert byway.sessions() == before


def test_the_sample_of_format_1_opens_whole(byway, model):
    events = [json.loads(line) for line in SAMPLE.read_text().splitlines()]
    session = events[0]["id"]
    byway.rollout(session).parent.mkdir(parents=True)
    shutil.copy(SAMPLE, byway.rollout(session))

    opened = byway.events(session)
    done = byway.run("exec", "--session", "sample", "and now?")

    assert [(e["seq"], e["type"]) for e in opened] == [(e["seq"], e["type"]) for e in events]
    assert (done.stdout, done.stderr) == ("ok\n", "")
    assert b"The notes say to buy milk." in model.wait(0).body


@pytest.mark.parametrize(
    "kind", ["session_started", "message_queued", "turn_started", "turn_ended"]
)
def test_a_lost_event_neither_hides_the_session_nor_repeats_its_turn(byway, model, kind):
    _, path = stored(byway, "one")
    path.write_text(path.read_text().replace(f'{{"type":"{kind}"', "damaged"))

    done = byway.run("exec", "--continue", "two")

    assert done.stdout == "ok\n"
    assert [messages(request)[-1][1] for request in model.requests] == ["one", "two"]


def test_on_a_full_disk_escape_and_interrupt_still_work(byway, model):
    model.steps += [gate := Gate(Shell("touch acted")), Hang()]
    person = Frontend(byway)
    person.submit("work")
    model.wait(0)
    side = person.open_side("question")
    model.wait(1)
    limit_file_size(byway, 10)
    gate.open()
    person.wait_for_status(lambda status: status.storage_error)

    person.escape(side)
    byway.ok("interrupt", person.session)

    assert byway.pids("side-thread") == []
    person.wait_for_status(lambda status: status.state == "interrupted")
    limit_file_size(byway, None)
