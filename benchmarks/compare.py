"""Run black-box scenarios against terminal coding agents and compare them."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import probes
from benchmarks.peers import PEERS, Peer
from benchmarks.probes import Terminal
from benchmarks.scripted_model import ScriptedModel, Shell, Text

Metrics = Iterator[tuple[str, float]]
Results = dict[str, dict[str, list[float]]]  # metric -> agent -> one value per run

STEPS = 200
DELTAS, DELTA_PACE = 20_000, 0.0005
LONG_STEPS, LONG_CALLS = 100, 20  # 2,000 tool results, so over 2,100 messages.
LIMIT = 90.0  # Seconds that any one wait may take.
KEYS = "zqxjkvwzjqxvkwqzxjvk"  # Typed one at a time; occurs in no interface.


@dataclass
class Run:
    """One agent, set up for one run of one scenario."""

    peer: Peer
    root: Path  # The agent's own scratch folder, kept between runs.
    search_path: str
    model: ScriptedModel
    terminal: Terminal | None = None

    def __post_init__(self) -> None:
        for name in ("home", "tmp"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": self.search_path,
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            **self.peer.env,
        }
        self.enter(Path(tempfile.mkdtemp(prefix="project-", dir=self.root)))

    def enter(self, project: Path) -> None:
        """Work in `project`, a git repository, with the agent set to the model."""
        self.project = project
        subprocess.run(["git", "init", "-q", project], env=self.env, check=True)
        for name, text in self.peer.config(self.model.url, project).items():
            path = self.root / "home" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def spawn(self, *arguments: str) -> float:
        """Start the agent without a terminal, and return when."""
        with (self.root / "output.log").open("wb") as log:
            started = time.monotonic()
            self.process = subprocess.Popen(
                [self.peer.program, *arguments],
                env=self.env,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return started

    def finish(self, timeout: float = LIMIT) -> float:
        """Wait for the spawned agent to succeed, and return when it did."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError(f"running after {len(self.model.requests)} requests")
            time.sleep(0.002)
        if self.process.returncode:
            raise RuntimeError(f"exit status {self.process.returncode}")
        return time.monotonic()

    def launch(self, arguments: tuple[str, ...]) -> tuple[Terminal, float]:
        """Start the TUI and type until a key is echoed; return when that was."""
        term = Terminal([self.peer.program, *arguments], self.env, self.project)
        self.terminal = term
        probe = "q" + "".join(random.choices("bdfghmp", k=4))  # New to the history.
        while time.monotonic() < term.started + LIMIT:
            if term.is_raw():
                term.send(probe)
            with contextlib.suppress(TimeoutError):
                return term, term.when(probe, timeout=0.025)
        raise TimeoutError("typed input never appeared")

    def first_turn(self, term: Terminal) -> float:
        """Press Enter until the typed text reaches the model; return when it did."""
        index = len(self.model.requests)
        time.sleep(0.15)
        for _ in range(int(LIMIT / 0.2)):
            term.send("\r")
            with contextlib.suppress(TimeoutError):
                return self.model.wait(index, timeout=0.2).arrived
        raise TimeoutError("the typed prompt never reached the model")

    def chat(self, arguments: tuple[str, ...]) -> Terminal:
        """A TUI that has finished one turn and settled."""
        self.model.steps.append(Text("FIRSTREPLY"))
        term, _ = self.launch(arguments)
        self.first_turn(term)
        term.when("FIRSTREPLY", LIMIT)
        time.sleep(2)
        return term

    def enter_long_session(self) -> None:
        """Switch to a project with a long session, which the agent itself wrote."""
        self.enter(self.root / "long")
        if not (built := self.root / "long.built").exists():
            for step in range(LONG_STEPS):
                calls = (f"echo {step}-{i} {'word ' * 20}" for i in range(LONG_CALLS))
                self.model.steps.append(Shell(*calls))
            self.spawn(*self.peer.headless, "go")
            self.finish()
            self.model.wait(LONG_STEPS, timeout=0)
            self.model.requests.clear()
            probes.kill_tree()  # No daemon may still have the session in memory.
            built.touch()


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


def with_noise(metrics: Metrics) -> Metrics:
    """Add how busy the rest of the machine was. Distrust runs well above 0.1."""
    started, others, metric = time.monotonic(), probes.other_cpu_seconds(), None
    for metric in metrics:
        yield metric
    if metric:
        others = probes.other_cpu_seconds() - others
        yield (
            "other load, cores",
            round(max(others, 0) / (time.monotonic() - started), 2),
        )


@contextlib.contextmanager
def prepared(agent: str, scratch: Path, search_path: str) -> Iterator[Run]:
    """A run with its own model. Everything it starts is killed at the end."""
    with ScriptedModel() as model:
        run = Run(PEERS[agent], scratch / agent, search_path, model)
        try:
            yield run
        finally:
            probes.kill_tree()
            if run.terminal:
                os.close(run.terminal.fd)


def warm_up(run: Run) -> str:
    """Get first-ever-launch work out of the way, and return the agent's version."""
    run.spawn(*run.peer.headless, "hello")
    run.finish()
    run.chat(run.peer.tui)
    run.spawn("--version")
    run.finish()
    return (run.root / "output.log").read_text().strip()


def isolate() -> None:
    """Restart in a network namespace with only loopback, where nobody phones home."""
    if "BYWAY_BENCHMARK_ISOLATED" not in os.environ:
        unshare = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
        os.execvpe("unshare", unshare + inside, os.environ | {"BYWAY_BENCHMARK_ISOLATED": "1"})
    probes.adopt_orphans()
    sys.setswitchinterval(0.0002)  # Threads must take their timestamps promptly.


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(results: Results, agents: list[str]) -> str:
    def cell(values: list[float] | None) -> str:
        if not values:
            return "-"
        low, high = number(min(values)), number(max(values))
        return number(median(values)) + (f" ({low}-{high})" if low != high else "")

    rows = [["median (min-max)", *agents], ["---"] * (len(agents) + 1)]
    rows += [[name, *(cell(by.get(a)) for a in agents)] for name, by in results.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("agents", nargs="+", choices=PEERS)
    add("-s", "--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("-n", "--runs", type=int, default=3)
    add("--path", default=os.environ["PATH"], help="the PATH that agents run with")
    add("--scratch", type=Path, default=Path.home() / ".cache" / "byway-benchmarks")
    add("--reuse", action="store_true", help="keep homes and long sessions from before")
    add("--json", type=Path, help="write every measured value here")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    isolate()
    results: Results = defaultdict(lambda: defaultdict(list))
    versions, failures = {}, []

    @contextlib.contextmanager
    def attempt(agent: str, what: str) -> Iterator[Run]:
        print(f"{time.strftime('%X')} {what}: {agent}", file=sys.stderr)
        with prepared(agent, args.scratch.resolve(), args.path) as run:
            try:
                yield run
            except (OSError, RuntimeError) as error:
                failures.append(f"{what}: {agent}: {error}")
                log = run.root / "output.log"
                seen = run.terminal.text() if run.terminal else f"see {log}"
                print(f"FAILED {failures[-1]}\n{seen}", file=sys.stderr)

    for agent in args.agents:
        stamp = args.scratch / agent / "version"
        if not (args.reuse and stamp.exists()):
            shutil.rmtree(stamp.parent, ignore_errors=True)
            with attempt(agent, "warm-up") as run:
                stamp.write_text(warm_up(run))
        if stamp.exists():
            versions[agent] = stamp.read_text()
    report = {"versions": versions, "results": results, "failures": failures}
    for name in args.scenarios:
        for agent in list(versions) * args.runs:  # Interleaved: noise hits all alike.
            with attempt(agent, name) as run:
                for metric, value in with_noise(SCENARIOS[name](run)):
                    results[f"{name}: {metric}"][agent].append(float(value))
            if args.json:
                args.json.write_text(json.dumps(report, indent=1) + "\n")
    print(table(results, list(versions)), end="\n\n")
    print(*(f"{a}: {v}" for a, v in versions.items()), *failures, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
