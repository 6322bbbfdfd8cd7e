"""Building the index, in a process of its own: the parser would hold up a thread's actor."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable

import msgspec

from byway.runtime import listing, paths
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.symbols import index
from byway.runtime.symbols.location import project_root
from byway.runtime.wire import Value

PROGRESS_STEPS = 100
NICENESS = 10


class Built(Value, frozen=True):
    """Counts of what the index now holds, and of the files that had to be read for that."""

    files: int
    symbols: int
    read: int


def refresh(
    cwd: str, env: paths.Env, git: str | None, progress: Callable[[int, int], None]
) -> Built:
    root, path = project_root(cwd), index.file_for(env, cwd)
    present = index.stamps(root, listing.files(root, env, git))
    stored = index.load(path)
    entries, changed = index.split(stored, present)
    if changed:
        entries |= _parse_apart(root, {name: present[name] for name in changed}, progress)
    if entries != stored or not os.path.exists(path):
        try:
            index.save(path, entries)
        except OSError as error:
            raise Refusal(say("symbols.failed", error=error)) from None
    return Built(len(entries), sum(entry.count for entry in entries.values()), len(changed))


def _parse_apart(
    root: str, stamps: dict[str, str], progress: Callable[[int, int], None]
) -> index.Entries:
    entries, names = {}, list(stamps)
    step = max(len(names) // PROGRESS_STEPS, 10)
    command = [sys.executable, "-I", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdin
        assert worker.stdout
        with worker.stdin:
            worker.stdin.write(msgspec.msgpack.encode((os.fsencode(root), stamps)))
        try:
            for done, name in enumerate(names):
                if done % step == 0 and len(names) > step:
                    progress(done, len(names))
                if not (size := int.from_bytes(worker.stdout.read(4))):
                    raise Refusal(say("symbols.stopped", name=name, log=paths.log_file()))
                entries[name] = msgspec.msgpack.decode(worker.stdout.read(size), type=index.Entry)
        finally:
            if len(names) > step:
                progress(len(names), len(names))
    return entries


def _work() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly if the session's process does.
    os.nice(NICENESS)
    root, stamps = msgspec.msgpack.decode(sys.stdin.buffer.read())
    for name, stamp in stamps.items():
        encoded = msgspec.msgpack.encode(index.entry_for(os.fsdecode(root), name, stamp))
        sys.stdout.buffer.write(len(encoded).to_bytes(4) + encoded)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _work()
