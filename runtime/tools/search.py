"""`search`: matching lines from ripgrep, or from grep where that is not installed."""

import os
import select
import time
from collections.abc import Iterator
from contextlib import closing

from byway.runtime.conversation.signals import Result
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.tools.jobs import Job
from byway.runtime.wire import Value

MAX_MATCHES = 200
MAX_CHARACTERS = 20_000
MAX_WIDTH = 300
MAX_RECORD = 8_192  # A path, and more of a line than is shown.
MAX_COMPLAINTS = 10
SECONDS = 30
RIPGREP = ("--no-config", "--hidden", "--crlf", f"--max-columns={MAX_WIDTH}")
GREP = ("-rIE", "--devices=skip", "--exclude-dir=.git", "--exclude-dir=node_modules")
BOTH = ("--line-number", "--with-filename", "--null", "--no-messages")


class Arguments(Value, frozen=True):
    """With `definitions`, the pattern is a symbol's name."""

    pattern: str
    path: str = "."
    glob: str = ""
    definitions: bool = False


def run(arguments: Arguments, context: Context) -> Result:
    if arguments.definitions:
        from byway.runtime.symbols import lookup  # Most searches need no index.

        return Result(lookup.definitions(context.cwd, arguments.pattern, context.env))
    root = context.locate(arguments.path)
    os.stat(root)  # A missing path is an error, not a search that found nothing.
    with closing(context.start(*_command(arguments, root, context))) as job:
        return _gather(job, context)


def _command(arguments: Arguments, root: str, context: Context) -> list[str]:
    if program := context.program("rg"):
        globs = (f"--glob={glob}" for glob in (arguments.glob, "!.git") if glob)
        options = [*RIPGREP, "--max-columns-preview", *globs]
    elif program := context.program("grep"):
        options = [*GREP, f"--include={os.path.basename(arguments.glob) or '*'}"]
    else:
        raise ToolError("no_program", name="ripgrep")
    return [program, *options, *BOTH, "-e", arguments.pattern, "--", root]


def _gather(job: Job, context: Context) -> Result:
    matches: list[tuple[str, str]] = []
    complaints: list[str] = []
    room, note = MAX_CHARACTERS, ""
    inside = os.path.realpath(context.cwd).rstrip("/") + "/"
    try:
        for record in _records(job):
            path, is_match, line = record.partition("\0")
            if context.policy and context.policy.hides(path):
                continue
            if not is_match:
                complaints = [*complaints, record][:MAX_COMPLAINTS]
            elif len(matches) == MAX_MATCHES or room <= 0:
                note = words("more_matches", count=len(matches))
                break
            else:
                matches.append((path.removeprefix(inside), line.rstrip("\r")[: MAX_WIDTH + 50]))
                room -= sum(map(len, matches[-1]))
    except TimeoutError:
        note = words("slow_search", seconds=SECONDS)
    if note:
        job.kill()
    elif not matches:
        return Result("\n".join(complaints) or words("no_matches"), ok=not complaints)
    matches.sort(key=lambda match: match[0])  # ripgrep searches files in parallel.
    return Result("\n".join(filter(None, (*map(":".join, matches), note))))


def _records(job: Job) -> Iterator[str]:
    deadline, pending = time.monotonic() + SECONDS, b""
    poll = select.poll()
    poll.register(job.output, select.POLLIN)
    while (left := deadline - time.monotonic()) > 0 and poll.poll(left * 1000):
        if not (data := os.read(job.output, 1 << 16)):
            return
        *records, pending = (pending[:MAX_RECORD] + data).split(b"\n")
        yield from (record.decode(errors="replace") for record in records)
    raise TimeoutError
