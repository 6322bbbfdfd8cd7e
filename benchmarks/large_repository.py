"""Time snapshots, /undo, /diff and completion in a repository of 50,000 files.

Run it as `python -m benchmarks.large_repository`.
"""

import argparse
import contextlib
import os
import random
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from byway.runtime.commands.complete import mention_choices
from byway.runtime.config import layers
from byway.runtime.conversation.events import Event, ToolStarted
from byway.runtime.conversation.values import Call
from byway.runtime.repository import Repository
from byway.runtime.snapshots import records, store
from byway.runtime.snapshots.timeline import Timeline
from byway.runtime.snapshots.undo import undo

WORDS = ("account", "billing", "cache", "driver", "event", "filter", "graph", "handler", "index")
FILE_BYTES = 2_000


def cpu_seconds() -> float:
    """Return this process's and its finished children's."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@contextlib.contextmanager
def timed(label: str) -> Iterator[None]:
    cpu, wall = cpu_seconds(), time.perf_counter()
    yield
    cpu, wall = cpu_seconds() - cpu, time.perf_counter() - wall
    print(f"{label:<44} {cpu * 1000:9.1f} ms CPU {wall * 1000:9.1f} ms wall", flush=True)


@contextlib.contextmanager
def scratch_user() -> Iterator[tuple[Path, dict[str, str]]]:
    """Give a project's path, and the environment of a user who has nothing yet."""
    with tempfile.TemporaryDirectory(prefix="byway-benchmark-") as folder:
        os.environ["XDG_DATA_HOME"] = f"{folder}/data"
        yield Path(folder, "project"), {"HOME": f"{folder}/home", "PATH": os.environ["PATH"]}


def commit_all(project: Path, env: dict[str, str]) -> None:
    settings = ("-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0")
    for command in (("init", "-q"), ("add", "."), ("commit", "-qm", "Add files")):
        subprocess.run(["git", *settings, *command], cwd=project, env=env, check=True)


def fill(project: Path, count: int) -> list[Path]:
    chance, files = random.Random(0), []
    for number in range(count):
        top, middle, name = chance.choices(WORDS, k=3)
        path = project / top / f"{middle}{number % 40}" / f"{name}_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.randbytes(FILE_BYTES // 2).hex())
        files.append(path)
    return files


def time_snapshots(config: layers.Config, files: list[Path]) -> None:
    running: list[Event] = [ToolStarted(Call("c", "shell", "{}"), "sandbox", may_write=True)]

    def admit(label: str, turn: str, session: str = "session") -> None:
        with timed(label), store.opened(session, config) as opened:
            Timeline(opened, {"one": running, "two": running}, lambda *_: None).admit(turn, "", "")

    admit("first snapshot", "one")
    admit("first snapshot of a later session", "one", "later")
    admit("end of a turn that changed nothing", "")
    admit("before a later turn's first write", "two")
    for path in files[:10]:
        path.write_text("changed")
    admit("end of a turn that changed 10 files", "")
    with timed("/diff"):
        assert Repository(config).uncommitted().text.count("+changed") == 10
    with timed("/undo"), store.opened("session", config) as opened:
        undo(opened, "undo", "", print)
    assert all(path.stat().st_size == FILE_BYTES for path in files[:10])
    stored = sum(
        path.stat().st_blocks for path in Path(records.snapshots_dir("session")).rglob("*")
    )
    print(f"on disk: {stored * 512 / 1e6:.0f} MB, for {len(files) * FILE_BYTES / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    count = parser.parse_args().files
    with scratch_user() as (project, env):
        files = fill(project, count)
        commit_all(project, env)
        config = layers.load(env, str(project))
        time_snapshots(config, files)
        with timed("first completion, which lists the files"):
            mention_choices("", config)
        for query in ("h", "handler_42", "grdrvnt99", "no_such_name"):
            with timed(f"completing @{query}"):
                mention_choices(query, config)


if __name__ == "__main__":
    main()
