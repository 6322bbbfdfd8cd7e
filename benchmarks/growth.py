"""How Byway grows: many sessions, many frontends, long histories. No peer is involved.

Usage: python -m benchmarks.growth [SCENARIO ...]
"""

import contextlib
import itertools
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarks import probes
from benchmarks.scripted_model import Calls, Request, ScriptedModel, Shell, Step, Text
from byway.runtime import addresses
from byway.runtime.protocol.replies import Update
from tests.frontend import Frontend
from tests.harness import Byway, until

Metrics = Iterator[tuple[str, float]]

STEPS = 40


@contextlib.contextmanager
def user() -> Iterator[Byway]:
    with ScriptedModel(keep_bodies=True) as model:
        byway = Byway(Path(tempfile.mkdtemp(prefix="byway-growth-", dir="/var/tmp")), model)
        try:
            yield byway
        finally:
            byway.close()


def many_steps(request: Request) -> Step:
    done = (request.body or b"").count(b'"tool_call_id"')
    return Shell(f"echo {done}") if done < STEPS else Text("done")


def hear_the_end(frontend: Frontend) -> list[int]:
    """Block until the turn ends, and return the numbers of the events on the way."""
    numbers = []
    while True:
        notice = frontend.client.receive()
        for item in notice.items if isinstance(notice, Update) else ():
            numbers += [item["seq"]] if "seq" in item else []
            if item["type"] == "turn_ended":
                return numbers


def run_turns(byway: Byway, typists: list[Frontend], audience: list[Frontend]) -> float:
    """Return the seconds until all have seen the end. No event may be missing."""
    byway.model.respond, started = many_steps, time.monotonic()
    for typist in typists:
        typist.submit("go")
    with ThreadPoolExecutor(len(audience)) as pool:
        heard = list(pool.map(hear_the_end, audience))
    if any(numbers != list(range(1, len(numbers) + 1)) for numbers in heard):
        raise RuntimeError("an event was lost")
    return time.monotonic() - started


def sessions(byway: Byway) -> Metrics:
    for count in (1, 50):
        people = [Frontend(byway) for _ in range(count)]
        yield f"{count} at once: steps a second", count * STEPS / run_turns(byway, people, people)


def frontends(byway: Byway) -> Metrics:
    for count in (1, 50):
        first = Frontend(byway)
        people = [first, *(Frontend(byway, first.session) for _ in range(count - 1))]
        seconds = run_turns(byway, [first], people)
        yield f"{count} on one session: steps a second", STEPS / seconds
        yield f"{count} on one session: steps delivered a second", count * STEPS / seconds


def parked(byway: Byway) -> Metrics:
    def memory_after(count: int) -> float:
        for _ in range(count):
            person = Frontend(byway)
            person.submit("hello")
            hear_the_end(person)
            person.client.close()
        until(lambda: not byway.pids("main-thread"))
        return probes.pss_mib()

    before, after = memory_after(1), memory_after(1000)
    yield "the daemon with 1,000 parked, MiB", after
    yield "each parked session, MiB", (after - before) / 1000


def timed(byway: Byway, *arguments: str) -> float:
    started = time.monotonic()
    byway.ok(*arguments)
    return (time.monotonic() - started) * 1000


def listed(byway: Byway) -> Metrics:
    byway.ok("exec", "hello")
    first = byway.session()["id"]
    rollout = byway.rollout(first).read_text()
    for _ in range(9_999):
        byway.rollout(copy := addresses.new_id()).write_text(rollout.replace(first, copy))
    yield "10,000: rebuilding the index, ms", timed(byway, "sessions", "--json")
    yield "10,000: listing, ms", timed(byway, "sessions", "--json")
    yield "10,000: exec --continue, ms", timed(byway, "exec", "--continue", "again")


def long_rollout(byway: Byway) -> Metrics:
    byway.model.steps.append(Text("word " * 20_000))
    byway.ok("exec", "hello")
    byway.ok("exec", "--continue", "/compact")
    byway.ok("daemon", "stop")
    yield "0.1 MB: exec --continue from nothing, ms", timed(byway, "exec", "--continue", "again")
    path = byway.rollout(byway.session()["id"])
    byway.ok("daemon", "stop")
    header, *cycle = path.read_bytes().splitlines(keepends=True)
    with path.open("wb") as file:
        seq = 1
        file.write(header)
        while file.tell() < 500e6:
            for line in cycle:
                seq += 1
                file.write(re.sub(rb'"seq":\d+', b'"seq":%d' % seq, line))
    yield "500 MB: exec --continue from nothing, ms", timed(byway, "exec", "--continue", "again")


def step_milliseconds(byway: Byway, *arguments: str) -> float:
    """Run a turn of small commands, and return the median from a reply to the next request."""
    first = len(byway.model.requests)
    byway.model.steps += [Shell(f"echo {step}") for step in range(STEPS)]
    byway.ok("exec", *arguments, "go")
    pairs = itertools.pairwise(byway.model.requests[first:])
    return median(after.arrived - before.finished for before, after in pairs) * 1000


def long_session(byway: Byway) -> Metrics:
    byway.configure(provider="context_window = 100000000")
    byway.model.keep_bodies, made = False, 0
    yield "0 calls: a step, ms", step_milliseconds(byway)
    for calls in (2_000, 20_000):
        for batch in range(made, calls, 100):
            reads = (("read_file", {"path": f"missing-{batch + n}"}) for n in range(100))
            byway.model.steps.append(Calls(*reads))
        byway.ok("exec", "--continue", "fill")
        made = calls
        yield f"{calls:,} calls: a step, ms", step_milliseconds(byway, "--continue")
        yield f"{calls:,} calls: its request, MB", byway.model.requests[-1].size / 1e6
        yield f"{calls:,} calls: byway side, ms", timed(byway, "side", "hello")
        byway.ok("daemon", "stop")
        yield f"{calls:,} calls: resume from nothing, ms", timed(byway, "exec", "--continue", "hi")


def slow_disk(byway: Byway) -> Metrics:
    """Delay each of the writer's syncs by 10 ms. This needs strace."""
    byway.ok("exec", "hello")
    [writer] = byway.pids("rollout-writer")
    delay = ("-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_exit=10000")
    tracer = byway.start("-f", *delay, "-o", os.devnull, "-p", str(writer), program="strace")
    tracer.stderr.readline()  # It has attached.
    yield "a step, ms", step_milliseconds(byway)
    people = [Frontend(byway) for _ in range(50)]
    yield "50 sessions: steps a second", 50 * STEPS / run_turns(byway, people, people)


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (sessions, frontends, parked, listed, long_rollout, long_session, slow_disk)
}


def main() -> None:
    probes.adopt_orphans()
    for name in sys.argv[1:] or SCENARIOS:
        with user() as byway:
            for metric, value in SCENARIOS[name](byway):
                print(f"{name}: {metric}: {value:,.3f}".rstrip("0").rstrip("."), flush=True)


if __name__ == "__main__":
    main()
