"""Serve a script from a JSON file, and log the requests as JSON lines.

[{"shell": "echo hi"}, {"text": "done", "deltas": 4, "pace": 0.01},
 {"error": 503}, {"hang": 60}]
"""

import argparse
import contextlib
import json
import time
from collections import deque
from pathlib import Path

from benchmarks.scripted_model.server import Request, ScriptedModel
from benchmarks.scripted_model.steps import Error, Hang, Json, Shell, Step, Text


def parse_step(spec: Json) -> Step:
    if "shell" in spec:
        return Shell(spec["shell"])
    if "error" in spec:
        return Error(spec["error"])
    if "hang" in spec:
        return Hang(spec["hang"])
    return Text(**spec)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve a scripted model on loopback.")
    parser.add_argument("script", type=Path, help="JSON list of steps")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--bodies", action="store_true", help="log request bodies too")
    args = parser.parse_args()
    steps = [parse_step(spec) for spec in json.loads(args.script.read_text())]
    arrivals: deque[Request] = deque()
    with (
        ScriptedModel(
            steps, port=args.port, keep_bodies=args.bodies, on_request=arrivals.append
        ) as model,
        contextlib.suppress(KeyboardInterrupt),
    ):
        print(json.dumps({"url": model.url}), flush=True)
        while True:
            time.sleep(0.05)
            for request in [r for r in arrivals.copy() if r.finished]:
                arrivals.remove(request)
                print(json.dumps(vars(request), default=bytes.decode), flush=True)


if __name__ == "__main__":
    main()
