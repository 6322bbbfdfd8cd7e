"""What every agent is put through. docs/speed.md describes each scenario."""

from __future__ import annotations

import itertools
import random
import time
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks import probes
from benchmarks.probes import Terminal
from benchmarks.run import LIMIT, Run
from benchmarks.scripted_model import ScriptedModel, Shell, Text

Metrics = Iterator[tuple[str, float]]

STEPS = 200
DELTAS, DELTA_PACE = 20_000, 0.0005
KEYS = "zqxjkvwzjqxvkwqzxjvk"  # Typed one at a time; occurs in no interface.


def ms(start: float, end: float) -> float:
    return (end - start) * 1000


def type_keys(term: Terminal, gap: float) -> list[float]:
    """Type KEYS at uneven gaps, so as not to lock on to a frame rate."""
    times = []
    for key in KEYS:
        time.sleep(gap * random.uniform(0.8, 1.2))
        times.append(term.send(key))
    return times


def echo_delays(term: Terminal, typed: list[float]) -> list[float]:
    """Milliseconds from each key to its echo. The first two are too ambiguous."""
    ends = range(3, len(KEYS) + 1)
    return [ms(typed[n - 1], term.when(KEYS[:n], LIMIT)) for n in ends]


def script_loop(model: ScriptedModel) -> None:
    # Commands differ because some agents stop a run that repeats itself.
    model.steps.extend(Shell(f"echo step $(({i} + 7000))") for i in range(STEPS))


def step_times(model: ScriptedModel, first: int) -> Metrics:
    """Time from the end of each response to the next request."""
    pairs = itertools.pairwise(model.requests[first : first + STEPS + 1])
    gaps = [ms(before.finished, after.arrived) for before, after in pairs]
    yield "step 1-20, ms", median(gaps[:20])
    yield "step 181-200, ms", median(gaps[-20:])


def oneshot(run: Run) -> Metrics:
    cpu, started = probes.cpu_seconds(), run.spawn(*run.peer.headless, "hello")
    ended, request = run.finish(), run.model.wait(0, timeout=0)
    yield "start to request, ms", ms(started, request.arrived)
    yield "start to exit, ms", ms(started, ended)
    yield "CPU, s", probes.cpu_seconds() - cpu
    yield "first request, bytes", request.size


def second_oneshot(run: Run) -> Metrics:
    run.spawn(*run.peer.headless, "hello")
    run.finish()
    time.sleep(1)
    started = run.spawn(*run.peer.headless, "hello")
    ended, request = run.finish(), run.model.wait(1, timeout=0)
    yield "start to request, ms", ms(started, request.arrived)
    yield "start to exit, ms", ms(started, ended)


def loop(run: Run) -> Metrics:
    script_loop(run.model)
    run.model.keep_bodies = True
    run.spawn(*run.peer.headless, "go")
    last = run.model.wait(STEPS, LIMIT)
    if f"step {7000 + STEPS - 1}".encode() not in (last.body or b""):
        raise RuntimeError("the last command's output did not reach the model")
    yield from step_times(run.model, 0)


def tui(run: Run) -> Metrics:
    run.model.steps.append(Text("FIRSTREPLY"))
    term, ready = run.launch(run.peer.tui)
    yield "launch to typing, ms", ms(term.started, ready)
    yield "launch to request, ms", ms(term.started, run.first_turn(term))
    term.when("FIRSTREPLY")
    time.sleep(5)
    cpu = probes.cpu_seconds()
    time.sleep(10)
    yield "idle CPU, % of a core", (probes.cpu_seconds() - cpu) * 10
    yield "idle PSS, MiB", probes.pss_mib()
    yield "idle PSS without mapped files, MiB", probes.pss_mib("Pss_Anon")
    yield "idle key echo, ms", median(echo_delays(term, type_keys(term, 0.1)))
    time.sleep(0.3)
    yield "Enter to request, ms", ms(term.send("\r"), run.model.wait(1).arrived)


def second_tui(run: Run) -> Metrics:
    run.chat(run.peer.tui)
    pss = probes.pss_mib()
    term, ready = run.launch(run.peer.tui)
    yield "launch to typing, ms", ms(term.started, ready)
    yield "launch to request, ms", ms(term.started, run.first_turn(term))
    time.sleep(2)
    yield "added PSS, MiB", probes.pss_mib() - pss


def tui_loop(run: Run) -> Metrics:
    term = run.chat(run.peer.tui)
    script_loop(run.model)
    term.submit("go")
    run.model.wait(STEPS + 1, LIMIT)
    yield from step_times(run.model, 1)
    time.sleep(3)
    yield "PSS after, MiB", probes.pss_mib()


def markdown(size: int) -> str:
    section = (
        "## Part {0}\n\nThe **parser** reads `item_{0}` and hands it to the *next* "
        "stage, which checks each field and reports what it found.\n\n"
        "- first point about {0}\n- second point, with `code`\n\n"
        "```python\ndef handle_{0}(items: list[int]) -> int:\n    total = 0\n"
        "    for item in items:\n        total += item * {0}  # scale\n"
        "    return total\n```\n\n"
    )
    return "".join(section.format(i) for i in range(size // len(section) + 1))


def stream(run: Run) -> Metrics:
    term = run.chat(run.peer.tui)
    text = markdown(4 * DELTAS) + "QQQQ"  # The marker fits in the last delta.
    run.model.steps.append(Text(text, DELTAS, DELTA_PACE))
    term.submit("go")
    request, cpu = run.model.wait(1), probes.cpu_seconds()
    typed = type_keys(term, 0.9 * DELTAS * DELTA_PACE / len(KEYS))
    # Look at raw output first: emulating the screen now would compete for the CPU.
    while not any(b"QQQQ" in data for _, data in term.output):
        if time.monotonic() > request.arrived + LIMIT:
            raise TimeoutError("the end of the reply never appeared")
        time.sleep(0.1)
    time.sleep(1)
    yield "CPU, s", probes.cpu_seconds() - cpu
    yield "PSS after, MiB", probes.pss_mib()
    probes.kill_tree()
    delays = echo_delays(term, typed)
    yield "key echo, ms", median(delays)
    yield "worst key echo, ms", max(delays)
    # Count from when the last delta was due, so that back-pressure is lag too.
    due = request.arrived + (DELTAS - 1) * DELTA_PACE
    yield "lag after last delta, ms", ms(due, term.when("QQQQ"))


def side_times(run: Run, arguments: tuple[str, ...]) -> Metrics:
    term, opens, closes = run.chat(arguments), [], []
    for index in range(1, 6):
        run.model.steps.append(Text("SIDEREPLY"))
        entered = term.submit(f"{run.peer.side} hello")
        request = run.model.wait(index)
        opens.append(ms(entered, request.arrived))
        term.when("SIDEREPLY")
        for key in run.peer.side_close:
            time.sleep(0.5)
            term.text()
            closed = term.send(key)
        back = term.when(lambda screen: "FIRSTREPLY" in screen and "hello" not in screen)
        closes.append(ms(closed, back))
        time.sleep(1)
    yield "first Enter to request, ms", opens[0]
    yield "Enter to request, ms", median(opens)
    yield "close to main view, ms", median(closes)
    yield "request, bytes", request.size


def side(run: Run) -> Metrics:
    if run.peer.side:
        yield from side_times(run, run.peer.tui)


def side_long(run: Run) -> Metrics:
    if run.peer.side:
        run.enter_long_session()
        yield from side_times(run, run.peer.tui_resume)


def resume(run: Run) -> Metrics:
    run.enter_long_session()
    started = run.spawn(*run.peer.resume, "again")
    request = run.model.wait(0, LIMIT)
    yield "start to request, ms", ms(started, request.arrived)
    yield "request, bytes", request.size
    run.finish()


def flood(run: Run) -> Metrics:
    line = "0123456789" * 8
    command = f"yes {line} | head -c 200000000 && touch complete"
    run.model.steps.extend([Shell("true"), Shell(command)])
    run.spawn(*run.peer.headless, "go")
    call, peak = run.model.wait(1), 0.0
    while len(run.model.requests) < 3 and time.monotonic() < call.arrived + LIMIT:
        peak = max(peak, probes.pss_mib())
        time.sleep(0.03)
    yield "peak PSS, MiB", peak
    result = run.model.wait(2, timeout=0)
    yield "call to next request, ms", ms(call.finished, result.arrived)
    yield "passed to the model, bytes", result.size - call.size
    yield "ran to the end, 0 or 1", (run.project / "complete").exists()


SCENARIOS: dict[str, Callable[[Run], Metrics]] = {
    scenario.__name__: scenario
    for scenario in (
        *(oneshot, second_oneshot, loop, resume, flood),
        *(tui, second_tui, tui_loop, stream, side, side_long),
    )
}
