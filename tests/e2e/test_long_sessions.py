"""The history only ever grows at its end, until a compaction starts it again."""

import itertools
import random

import pytest

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import messages, until

REQUEST = "Fix the «parser»,  exactly\nlike {this}."


def parts(request):
    """Return what must never change, and the history."""
    body = request.json
    history = body.pop("messages", None) or body.pop("input")
    return body, history


def continues(later, earlier):
    (fields, history), (earlier_fields, earlier_history) = parts(later), parts(earlier)
    return fields == earlier_fields and history[: len(earlier_history)] == earlier_history


class Mishaps:
    """Each method is something that happens to a session, and returns once it is idle again."""

    def __init__(self, byway, model):
        self.byway, self.model, self.numbers = byway, model, itertools.count()
        self.frontend = Frontend(byway)
        self.session, self.side_requests = self.frontend.session, []

    def begin(self, *steps):
        """Start a turn, and wait until the model has taken all these steps."""
        self.model.steps += steps
        self.turn = self.frontend.submit(f"message {next(self.numbers)}").turn
        until(lambda: not self.model.steps, "the model's steps")

    def end(self, outcome="done"):
        ends = until(
            lambda: [e for e in self.frontend.events("turn_ended") if e["id"] == self.turn]
        )
        assert ends[0]["outcome"] == outcome, ends

    def begin_a_command(self):
        name = f"started{next(self.numbers)}"
        self.begin(Shell(f"touch {name}; until [ -e {name}.go ]; do sleep 0.02; done", "echo two"))
        until((self.byway.project / name).exists)
        return (self.byway.project / f"{name}.go").touch

    def calls(self):
        self.begin(Shell("echo a", "echo b"), Calls(("shell", "{broken")), Text("done"))
        self.end()

    def retry(self):
        self.begin(Error(500, headers={"retry-after": "0"}), Text("done"))
        self.end()

    def resume(self):
        self.frontend.client.close()
        self.byway.ok("daemon", "stop")
        self.frontend = Frontend(self.byway, self.session)

    def new_instructions(self):
        (self.byway.project / "AGENTS.md").write_text(f"Rule {next(self.numbers)}.")

    def interrupt_a_reply(self):
        self.begin(Gate(Text("cut here and more", deltas=2), before=1))
        until(lambda: self.frontend.streamed().endswith("cut here"))
        self.frontend.do(req.Interrupt(self.session))
        self.end("interrupted")

    def interrupt_a_command(self):
        self.begin_a_command()
        self.frontend.do(req.Interrupt(self.session))
        self.end("interrupted")

    def crash_in_a_reply(self):
        self.begin(Gate(Text("lost half", deltas=2), before=1))
        self.byway.kill(*self.byway.pids("main-thread"))
        self.end()

    def crash_in_a_command(self):
        finish = self.begin_a_command()
        self.byway.kill(*self.byway.pids("main-thread"))
        finish()
        self.end()

    def side_in_a_command(self):
        finish = self.begin_a_command()
        count = len(self.model.requests)
        side = self.frontend.open_side("--context what now?")
        self.side_requests.append(self.model.wait(count))
        assert continues(self.model.wait(count), self.model.wait(count - 1))
        self.frontend.escape(side)
        finish()
        self.end()


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_every_request_continues_the_one_before_whatever_happens(byway, model, api):
    byway.configure(provider=f'api = "{api}"')
    model.strict = model.thinks = True
    mishaps = Mishaps(byway, model)
    order = [
        *(mishaps.retry, mishaps.resume, mishaps.new_instructions, mishaps.side_in_a_command),
        *(mishaps.interrupt_a_reply, mishaps.interrupt_a_command),
        *(mishaps.crash_in_a_reply, mishaps.crash_in_a_command),
    ]
    random.Random(api).shuffle(order)

    for happen in (mishaps.calls, *order, mishaps.calls):
        happen()

    mains = [request for request in model.requests if request not in mishaps.side_requests]
    assert model.refused == []
    assert all(continues(later, earlier) for earlier, later in itertools.pairwise(mains))
    assert mains[-1].body.count(b"signed-") > 10


def summarise_as(model, text):
    """Summaries are the requests that offer no tools."""
    model.respond = lambda request: None if "tools" in request.json else Text(text)


def noisy_steps(count, size=1800):
    return [Shell(f"echo step{n}; yes word | head -c {size}") for n in range(count)]


def test_compact_uses_the_submodel_and_the_focus_and_the_rollout_keeps_everything(byway, model):
    summarise_as(model, "THE SUMMARY")
    model.steps += [Text("an old answer")]
    byway.ok("exec", REQUEST)
    byway.ok("exec", "--continue", "/submodel local/cheap")

    byway.ok("exec", "--continue", "/compact the tests")
    byway.ok("exec", "--continue", "next")

    (summary,) = model.ignored
    assert (summary.json["model"], b"the tests" in summary.body) == ("cheap", True)
    (_, kept), newest = messages(model.wait(1))
    assert ("THE SUMMARY" in kept, REQUEST in kept, "an old answer" in kept) == (True, True, False)
    assert newest == ("user", "next")
    assert "an old answer" in byway.rollout(byway.session()["id"]).read_text()


def test_a_learnt_window_is_kept_to_mid_turn_and_the_goal_survives(byway, model):
    model.window, model.strict, model.thinks = 6000, True, True
    model.documents["/v1/models"] = {"data": [{"id": "scripted", "max_model_len": 6000}]}
    summarise_as(model, "THE SUMMARY")
    model.steps += [*noisy_steps(12), Calls(("update_goal", {"status": "complete"})), Text("done")]

    byway.ok("exec", f"/goal {REQUEST}")

    _, first = messages(model.requests[-1])[0]
    assert ("THE SUMMARY" in first, REQUEST in first, model.refused) == (True, True, [])


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_overflow_mid_turn_is_compacted_in_pieces_and_the_turn_goes_on(byway, model, api):
    byway.configure(provider=f'api = "{api}"')
    model.strict = model.thinks = True
    summarise_as(model, "THE SUMMARY")
    model.steps += [*noisy_steps(12), gate := Gate(Shell("echo last")), Text("done")]
    running = byway.start("exec", REQUEST)
    model.wait(12)

    model.window = 3000  # The history is now too long even for one summary request.
    gate.open()

    assert byway.finish(running).stdout == "done\n"
    pieces = [request.body for request in model.ignored]
    assert len(pieces) > 1
    assert all(b"THE SUMMARY" in piece for piece in pieces[1:])
    assert all(b"step%d" % n in b"".join(pieces) for n in range(12))
    (compacted,) = byway.events(byway.session()["id"], "compacted")
    assert REQUEST in compacted["summary"]


def test_a_message_that_can_never_fit_fails_but_does_not_end_the_session(byway, model):
    model.window = 4000
    summarise_as(model, "THE SUMMARY")

    done = byway.run("exec", "word " * 5000)

    assert (done.returncode, "too long for this model" in done.stderr) == (1, True)
    assert byway.ok("exec", "--continue", "something shorter") == "ok"


def test_a_summary_that_fails_keeps_the_history(byway, model):
    model.steps += [Text("an old answer")]
    byway.ok("exec", "first")
    model.respond = lambda request: None if "tools" in request.json else Error(400)

    assert byway.run("exec", "--continue", "/compact").returncode == 1

    byway.ok("exec", "--continue", "second")
    assert continues(model.wait(1), model.wait(0))


def test_a_hundred_compactions_each_add_a_summary_and_no_copy_of_the_history(byway, model):
    model.steps += [Text(answer := "A LONG ANSWER " * 5000)]
    frontend = Frontend(byway)
    frontend.submit("go")
    frontend.wait_for("turn_ended")
    rollout = byway.rollout(frontend.session)
    sizes, copies = [rollout.stat().st_size], rollout.read_text().count("A LONG ANSWER")

    for done in (50, 100):
        for _ in range(50):
            frontend.submit("/compact")
        frontend.wait_for("turn_ended", 1 + done)
        sizes.append(rollout.stat().st_size)

    first, second = sizes[1] - sizes[0], sizes[2] - sizes[1]
    assert len(frontend.events("compacted")) == 100
    assert rollout.read_text().count("A LONG ANSWER") == copies
    assert second < first * 1.5
    assert second / 50 < len(answer) / 4
