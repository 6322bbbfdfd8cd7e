"""Random kills during scripted work. BYWAY_KILLS and BYWAY_SEED choose a longer or another run."""

import contextlib
import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.scripted_model import Calls, Shell, Text
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import DaemonDescribed
from tests.frontend import Frontend
from tests.harness import PATIENCE, messages, until
from tests.processes import born, processes_with_variable

KILLS = int(os.environ.get("BYWAY_KILLS", "30"))
SEED = int(os.environ.get("BYWAY_SEED", "1"))
VICTIMS = (
    *("main-thread", "main-thread", "side-thread", "tool-executor", "rollout-writer"),
    *("zygote", "hub", "everything", "frontend"),
)
TASKS_PER_COMPACTION = 10


def respond(request):
    """Answer from the history alone, so that a request made again gets the same reply."""
    if "tools" not in request.json:
        return Text("summary")
    history = messages(request)
    asked = max(at for at, (role, _) in enumerate(history) if role == "user")
    name = history[asked][1].split()[-1]
    step = sum(role == "tool" for role, _ in history[asked:])
    command = f"echo {name}.{step} >> log; sleep 0.02; echo result-{name}.{step}"
    if step == 0:
        return Shell(command)
    if step == 1 and name.startswith("task"):
        return Calls(("shell", {"command": command, "escalate": True}))
    return Text(f"answer to {name}", deltas=5, pace=0.005)


def keep_busy(person, over):
    """Keep one message running and one queued, and return those that were acknowledged."""
    sent = []
    for number in itertools.count():
        if over.is_set():
            break
        person.submit(f"task{number}")
        sent.append(f"task{number}")
        if number % TASKS_PER_COMPACTION == 0:
            person.submit("/compact")
            sent.append("/compact")
        person.wait_for("turn_ended", len(sent) - 1)
    person.wait_for("turn_ended", len(sent))
    return sent


def approve_and_digress(person, finished):
    for number in itertools.count():
        if finished.done():
            return
        status = person.wait_for_status(lambda status: status.approvals or finished.done())
        with contextlib.suppress(Refusal):  # The side was killed, or another was open.
            if status.approvals and number % 2:
                visit_a_side(person, f"aside{number}")
        for approval in status.approvals:
            with contextlib.suppress(Refusal):  # It was sent again after a crash.
                person.do(req.Answer(person.session, "once", approval.id))


def visit_a_side(person, question):
    side = person.submit(f"/side {question}").side
    try:
        person.client.post(req.Attach(side, 0))
        person.wait_for_status(
            lambda status: person.events("turn_ended", side) or (status.side and status.side.ended)
        )
    finally:
        person.escape(side)


def family(byway):
    """Return every process that has this user's home: the daemon's, and their commands."""
    return processes_with_variable("HOME", byway.home)


def strike(byway, onlooker, chance, seen):
    """Kill something, and return what; or nothing, if there is no such process just now."""
    victim = chance.choice(VICTIMS)
    if victim == "frontend":
        doomed = byway.start("side", "--session", onlooker.session, f"aside{chance.random()}")
        time.sleep(chance.uniform(0, 0.2))
        pids = [doomed.pid] * (doomed.poll() is None)
    else:
        if victim == "side-thread":  # There is seldom one by chance.
            byway.start("side", "--session", onlooker.session, f"aside{chance.random()}")
            time.sleep(chance.uniform(0.05, 0.2))
        daemon = onlooker.client.call(req.DescribeDaemon(), DaemonDescribed)
        roles = [("hub", daemon.pid), *((actor.role, actor.pid) for actor in daemon.actors)]
        seen.update((pid, start) for _, pid in roles if (start := born(pid)))
        pids = [pid for role, pid in roles if victim in (role, "everything")]
    byway.kill(*(pids if victim == "everything" else chance.sample(pids, len(pids))[:1]))
    return victim if pids else None


def rampage(byway, onlooker, workers):
    def progress():
        for worker in workers:
            if worker.done():
                worker.result()
        return sum(event["stop"] == "done" for event in onlooker.events("reply_finished"))

    chance, killed, seen = random.Random(SEED), Counter(), set()
    while killed.total() < KILLS:
        before = progress()
        until(lambda: progress() > before, "the work to go on")  # noqa: B023
        for _ in range(chance.choice((1, 1, 2))):  # The second lands during the recovery.
            time.sleep(chance.uniform(0, 0.06))  # The moment is the input here.
            if (victim := strike(byway, onlooker, chance, seen)) and killed.total() < KILLS:
                killed[victim] += 1
            if victim in ("hub", "everything"):
                onlooker.round_trip()
    return killed, seen


@pytest.mark.timeout(2 * PATIENCE + 3 * KILLS)
def test_random_kills_lose_nothing_repeat_nothing_and_leave_nothing(byway, model):
    model.respond = respond
    typist = Frontend(byway)
    approver, onlooker = Frontend(byway, typist.session), Frontend(byway, typist.session)
    over = threading.Event()
    with ThreadPoolExecutor() as pool:
        typing = pool.submit(keep_busy, typist, over)
        approving = pool.submit(approve_and_digress, approver, typing)
        try:
            killed, seen = rampage(byway, onlooker, (typing, approving))
        finally:
            over.set()
        sent = typing.result()
        approving.result()

    byway.wait_for_started()  # A side that outlives the work would still add its charge.
    onlooker.round_trip()
    onlooker.wait_for_status(lambda status: status.side is None)
    for frontend in (typist, approver, onlooker):
        frontend.round_trip()
    stored = byway.events(typist.session)
    of = lambda kind: [event for event in stored if event["type"] == kind]  # noqa: E731
    assert [event["seq"] for event in stored] == list(range(1, len(stored) + 1))
    for frontend in (typist, approver, onlooker):
        until(lambda: frontend.events() == stored, "every event, once")  # noqa: B023
    assert [(event["outcome"], event["answer"]) for event in of("turn_ended")] == [
        ("done", "" if text == "/compact" else f"answer to {text}") for text in sent
    ]
    asked = [call["id"] for event in of("reply_finished") for call in event["calls"]]
    assert [event["call"]["id"] for event in of("tool_finished")] == asked
    assert len(of("approval_requested")) == len(of("approval_answered")) == len(asked) // 2
    ran = Counter((byway.project / "log").read_text().split())
    assert set(ran.values()) == {1}
    results = [event for event in of("tool_finished") if event["ok"]]
    assert all(json.loads(e["call"]["arguments"])["command"].split()[1] in ran for e in results)
    assert not any(b"aside" in r.body and b"task0" in r.body for r in model.requests)
    assert "aside" not in byway.rollout(typist.session).read_text()
    byway.ok("daemon", "stop")

    def left():
        return family(byway) + [pid for pid, start in seen if born(pid) == start]

    until(lambda: not left(), left)
    print(f"{dict(killed)}; {len(sent)} turns; {len(results)} of {len(asked)} results known")
