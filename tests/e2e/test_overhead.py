"""Guards for speed and memory that count work, and so do not depend on the clock."""

import re
import subprocess
import sys
import time

import pytest

from benchmarks.scripted_model import Shell, Text
from byway.runtime.protocol.replies import Update
from tests.frontend import Frontend
from tests.harness import until
from tests.processes import read_each_thread
from tests.terminal.driver import Terminal

HEAVY = {
    *("acp", "asyncio", "httpx2", "huggingface_hub", "mcp", "numpy", "prompt_toolkit", "pydantic"),
    *("pygments", "rich", "shutil", "sqlite3", "tomlkit", "tree_sitter", "yaml"),
}
DAEMONS_OWN = {"zmq", "pykka", "http", "subprocess", "logging"}
ENTRY_POINTS = {
    "the launcher": ("import byway.frontends.main, byway.runtime.rendezvous", 60),
    "exec": ("import byway.frontends.cli.parser, byway.frontends.cli.turns", 160),
    "the daemon": ("import byway.actors.hub.hub, byway.actors.zygote as z; [*z.preload()]", 350),
    "the executor": ("import byway.actors.boot, byway.actors.tool_executor", 245),
}
STEPS = 20


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_an_entry_point_imports_only_what_it_needs(entry):
    code, budget = ENTRY_POINTS[entry]
    command = [sys.executable, "-I", "-c", f"{code}; import sys; print(*sys.modules)"]

    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    unwanted = HEAVY | (DAEMONS_OWN if "frontends" in code else set())
    assert {module.partition(".")[0] for module in modules} & unwanted == set()
    assert len(modules) <= budget


def test_modules_that_are_put_off_stay_unloaded_until_they_are_used():
    code = """
import sys
from byway.runtime import startup
startup.trim_imports()
import byway.actors.hub.hub, byway.actors.zygote as z; [*z.preload()]
loaded = lambda: [name for name in startup.SELDOM_USED if "__file__" in vars(sys.modules[name])]
# In newer Pythons, the standard library itself uses inspect.
print([name for name in loaded() if name != "inspect"], "typing_extensions" in sys.modules)
import textwrap, typing_extensions
from ipaddress import ip_address
print(textwrap.dedent(" a"), ip_address(1), {"textwrap", "ipaddress"} <= set(loaded()))
"""
    done = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, check=True)

    assert done.stdout.decode().splitlines() == ["[] False", "a 0.0.0.1 True"]


def test_the_first_request_is_small(byway, model):
    byway.ok("exec", "hello")

    assert model.wait(0).size < 5_000


def test_a_step_costs_four_events_and_two_commits(byway, model):
    model.steps += [*(Shell(f": {step}") for step in range(STEPS)), Text("done")]
    person = Frontend(byway)
    person.submit("work")

    commits = []  # Events are shown as they are synced, so each update with some is one commit.
    while not commits or commits[-1][-1] not in ("turn_ended", "files_changed"):
        notice = person.client.receive()
        items = notice.items if isinstance(notice, Update) else ()
        commits += filter(None, [[item["type"] for item in items if "seq" in item]])

    assert sum(map(len, commits)) <= 4 * STEPS + 8
    assert len(commits) <= 2 * STEPS + 3


def test_a_step_costs_a_fixed_number_of_messages(byway, model):
    def messages_for(steps):
        model.steps += [Shell(f": {step}") for step in range(steps)]
        before = person.messages_carried()
        turn = person.submit("work").turn
        until(lambda: turn in [event["id"] for event in person.events("turn_ended")])
        return person.messages_carried() - before

    person = Frontend(byway)
    messages_for(1)

    # Two appends, two acknowledgements, the call and its result; and a few for the turn itself.
    assert messages_for(STEPS) <= 6 * STEPS + 15


def wake_ups(pids):
    statuses = b"".join(status for pid in pids for status in read_each_thread(pid, "status"))
    assert statuses
    return sum(map(int, re.findall(rb"ctxt_switches:\s+(\d+)", statuses)))


def test_nothing_wakes_up_when_idle(byway, model):
    model.steps += [Shell("true"), Text("All done.")]
    with Terminal(byway, "work") as terminal:
        terminal.wait_for("All done.")
        daemon = byway.daemon()
        pids = [terminal.pid, daemon["pid"], *(actor["pid"] for actor in daemon["actors"])]

        def stays_asleep():
            before = wake_ups(pids)
            time.sleep(2)  # The length of the observation, not a wait for something.
            return wake_ups(pids) == before

        until(stays_asleep, "two seconds without a wake-up")
