"""Large inputs through every interface, each beside an input a tenth of its size.

Usage: python -m benchmarks.wide [INPUT ...]
"""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.growth import user
from benchmarks.scripted_model import Calls, Shell, Step, Text
from tests.frontends.test_acp import Editor
from tests.harness import Byway
from tests.hosts import Hosts
from tests.terminal.driver import Terminal

END = "THE-END"
ASK = "import sys, byway; print(byway.Session().ask(sys.stdin.read()))"
SERVER = """
import json, sys
tools = [{"name": f"t{n}", "description": "word " * 40, "inputSchema": {"type": "object"}}
         for n in range(int(sys.argv[1]))]
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
         "serverInfo": {"name": "many", "version": "1"}}
for request in map(json.loads, sys.stdin):
    found = {"initialize": hello, "tools/list": {"tools": tools}}.get(request.get("method"))
    body = {"result": found} if found else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


class Job(NamedTuple):
    text: str
    steps: tuple[Step, ...] = (Text(END),)
    tables: str = ""  # For the configuration.


def paste(_byway: Byway, scale: int) -> Job:
    return Job("a line of a pasted log, fifty characters in all..\n" * 2_000 * scale + "why?")


def answer(_byway: Byway, scale: int) -> Job:
    code = "".join(f"value_{n} = compute({n}, 'text')\n" for n in range(500 * scale))
    rows = "".join(f"| row {n} | **{n * n}** | `x` |\n" for n in range(50 * scale))
    text = f"```python\n{code}```\n\n| a | b | c |\n|-|-|-|\n{rows}\n{END}"
    return Job("go", (Text(text, deltas=500 * scale),))


def diff(byway: Byway, scale: int) -> Job:
    subprocess.run(["git", "init", "-q", byway.project], check=True)
    lines = "".join(f"line {n:08} of a generated file, to pad it out..\n" for n in range(40_000))
    for part in range(scale):
        (byway.project / f"part{part}.txt").write_text(f"{END}\n{lines}")
    return Job("/diff", ())


def mcp_tools(_byway: Byway, scale: int) -> Job:
    arguments = json.dumps(["-c", SERVER, str(20 * scale)])
    return Job("go", tables=f'[mcp.many]\ncommand = "{sys.executable}"\nargs = {arguments}')


def repository(byway: Byway, scale: int) -> Job:
    for number in range(5_000 * scale):
        (folder := byway.project / f"d{number // 100}").mkdir(exist_ok=True)
        (folder / f"f{number}.py").write_text(f"value = {number}\n")
    subprocess.run(["git", "init", "-q", byway.project], check=True)
    return Job("go", (Calls(("search", {"pattern": "= 4999$"})), Shell("date >> a"), Text(END)))


@contextlib.contextmanager
def ways_in(byway: Byway, far: Byway) -> Iterator[dict[str, Callable[[str], str]]]:
    """Give a function for each interface, which sends a text and returns what was shown."""
    editor = Editor(byway)
    editor.new()

    def through_acp(text: str) -> str:
        editor.received.clear()
        number = editor.start(text)
        while json.loads(line := editor.process.stdout.readline()).get("id") != number:
            editor.received.append(line)
        return "".join(editor.received).replace("\\n", "")

    def through_python(text: str) -> str:
        process = byway.start("-c", ASK, program=sys.executable, stdin=subprocess.PIPE)
        return byway.finish(process, text).stdout

    def through_terminal(text: str) -> str:
        terminal.paste(text)
        terminal.press("Enter")
        return terminal.wait_for(END)

    there = ("--host", "far", "--cd", str(byway.project))
    with Terminal(byway) as terminal:
        yield {
            "exec": lambda text: byway.ok("exec", "-", text=text),
            "Python": through_python,
            "--host": lambda text: byway.ok("exec", *there, "-", text=text),
            "ACP": through_acp,
            "terminal": through_terminal,
        }


def measure(prepare: Callable[[Byway, int], Job], scale: int) -> dict[str, float]:
    times = {}
    with user() as byway, contextlib.closing(Hosts(byway)) as hosts:
        far, job = hosts.add("far"), prepare(byway, scale)
        for each in (byway, far):  # Each daemon has seen the folder once, as it would have.
            each.configure(provider="context_window = 10000000", tables=job.tables)
            byway.model.steps += job.steps
            each.ok("exec", "--cd", str(byway.project), "-", text=job.text)
        with ways_in(byway, far) as ways:
            for name, ask in ways.items():
                byway.model.steps += job.steps
                started, shown = time.monotonic(), ask(job.text)
                times[name] = (time.monotonic() - started) * 1000
                if "THE-" not in shown and "END" not in shown:
                    raise RuntimeError(f"{name} never showed the end")
    return times


INPUTS = {job.__name__: job for job in (paste, answer, diff, mcp_tools, repository)}


def main() -> None:
    for name in sys.argv[1:] or INPUTS:
        small, large = measure(INPUTS[name], 1), measure(INPUTS[name], 10)
        cells = (f"{way} {small[way]:,.0f} → {large[way]:,.0f}" for way in small)
        print(f"{name}, ms: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
