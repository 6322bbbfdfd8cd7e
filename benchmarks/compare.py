"""Run black-box scenarios against terminal coding agents and compare them."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import probes
from benchmarks.peers import PEERS
from benchmarks.run import Run
from benchmarks.scenarios import SCENARIOS, Metrics
from benchmarks.scripted_model import ScriptedModel

Results = dict[str, dict[str, list[float]]]  # metric -> agent -> one value per run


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
        unshare = ["unshare", "-nm" if os.geteuid() == 0 else "-rnm"]
        steps = ["ip link set lo up", 'exec "$@"']
        if not __file__.startswith("/tmp/"):  # A codex that is killed leaves a .git there.
            steps.insert(0, "mount -t tmpfs tmpfs /tmp")
        inside = ["sh", "-c", " && ".join(steps), "sh", *sys.orig_argv]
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
