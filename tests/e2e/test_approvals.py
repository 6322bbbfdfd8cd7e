import os
import pty
import select
import sys

import pytest

from benchmarks.scripted_model import Calls, Text
from byway.runtime.sandbox import landlock
from tests.frontend import Frontend
from tests.harness import BYWAY, tool_results, until
from tests.toolbox import (
    SECRET,
    edit,
    put,
    read,
    search,
    shell,
    together,
    without_bubblewrap,
    write,
)

# A filter under which landlock_create_ruleset (444) fails as on a kernel without it.
WITHOUT_LANDLOCK = """
import ctypes, errno, os, struct, sys
from byway.runtime.sandbox import kernel, seccomp as s
rules = [(s.LOAD, 0, 0, s.NUMBER), (s.IF_EQUAL, 0, 1, 444)]
rules += [(s.RETURN, 0, 0, 0x50000 | errno.ENOSYS), (s.RETURN, 0, 0, s.ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
kernel.call("prctl", kernel.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
kernel.call("prctl", kernel.PR_SET_SECCOMP, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


def begin(byway, *calls):
    byway.model.steps += [*map(Calls, calls), Text("done")]
    person = Frontend(byway)
    person.submit("go")
    return person


def asked(person, count=1):
    return person.wait_for("approval_requested", count)["approval"]


def results(byway, person):
    person.wait_for("turn_ended")
    return tool_results(byway.model.requests[-1])


def test_an_escalation_waits_for_approve_and_then_runs_outside(byway):
    person = begin(byway, shell("touch ~/outside", escalate=True), shell("touch ~/again"))

    approval = asked(person)
    assert (approval["reason"], approval["detail"]) == ("escalate", "touch ~/outside")
    assert not (byway.home / "outside").exists()
    byway.ok("approve", approval["id"])

    assert "Read-only file system" in results(byway, person)[1]
    assert (byway.home / "outside").exists()
    assert byway.run("approve", approval["id"]).returncode == 1


def test_deny_tells_the_model_and_runs_nothing(byway):
    person = begin(byway, shell("touch ran", escalate=True))
    asked(person)

    byway.ok("deny", person.session)

    assert results(byway, person) == ["The user denied this call."]
    assert not (byway.project / "ran").exists()


def test_a_repository_made_by_an_escalation_is_guarded_from_the_next_call(byway):
    person = begin(byway, shell("git init -q", escalate=True), shell("touch .git/planted"))

    byway.ok("approve", asked(person)["id"])

    assert "Read-only file system" in results(byway, person)[1]


def test_nothing_inside_the_sandbox_can_answer(byway, model):
    os.mkfifo(byway.project / "asked")
    answer = "byway approve $(cat asked); echo $? > tried"
    calls = Calls(shell(answer), shell("touch ran", escalate=True))
    model.steps += [calls, Text("done")]
    person = Frontend(byway)
    person.submit("go")

    (byway.project / "asked").write_text(asked(person)["id"])

    person.wait_for("tool_finished")
    assert (byway.project / "tried").read_text() != "0\n"
    assert byway.session()["state"] == "awaiting_approval"
    assert not (byway.project / "ran").exists()


@pytest.mark.parametrize(
    ("policy", "told"), [("never", "never allows"), ("on-request", "no terminal to ask on")]
)
def test_an_escalation_that_nobody_may_grant_is_denied(byway, policy, told):
    calls = (shell("touch ran", escalate=True), shell("echo inside"))

    denied, inside = together(byway, *calls, via=("exec", "--approvals", policy))

    assert told in denied
    assert inside == "inside\n"
    assert not (byway.project / "ran").exists()


def test_always_asks_for_commands_and_writes_and_shows_the_diff(byway):
    byway.configure('approvals = "always"')
    put(byway.project / "real", "one\ntwo\n")
    (byway.project / "link").symlink_to("real")
    person = begin(byway, read("link"), edit("link", "two", "2"), shell("touch ~/outside"))

    assert asked(person)["detail"] == "--- real\n+++ real\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    byway.ok("approve", person.session)
    byway.ok("approve", asked(person, 2)["id"])

    assert "Read-only file system" in results(byway, person)[2]  # Approved, yet still confined.
    assert (byway.project / "real").read_text() == "one\n2\n"


def test_a_preview_never_shows_a_hidden_file(byway):
    byway.configure('approvals = "always"')
    put(byway.home / ".netrc", SECRET)

    detail = asked(begin(byway, write("~/.netrc", "new\n")))["detail"]

    assert detail.endswith("+new\n")
    assert SECRET not in detail


def test_a_terminal_is_asked_and_a_session_grant_covers_that_command_alone(byway, model):
    same, other = shell("echo x >> ~/count", escalate=True), shell("touch ~/other", escalate=True)
    model.steps += [Calls(same), Calls(same), Calls(other), Text("done")]
    keyboard, terminal = pty.openpty()
    process = byway.start("exec", "go", stdin=terminal)
    shown = bytearray()

    def has_asked(count):
        if select.select([process.stderr], [], [], 0)[0]:
            shown.extend(os.read(process.stderr.fileno(), 4096))
        return shown.count(b"[y]") == count

    until(lambda: has_asked(1))
    os.write(keyboard, b"a\n")
    until(lambda: has_asked(2))
    os.write(keyboard, b"use the project folder\n")

    assert byway.finish(process).stdout == "done\n"
    assert b"\necho x >> ~/count\n" in shown
    assert (byway.home / "count").read_text() == "x\nx\n"
    assert tool_results(model.requests[-1])[2].endswith("said: use the project folder")
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.skipif(not landlock.can_confine(), reason="no Landlock here")
def test_under_landlock_commands_only_read_and_writes_are_asked_for(byway):
    without_bubblewrap(byway)
    byway.model.steps += [Calls(shell("true")), Text("hello")]
    warning = byway.run("exec", "hi").stderr

    person = begin(byway, shell("echo looked"), write("file"), shell("cat file"))

    assert all(words in warning for words in ("uid map", "AppArmor", "Landlock"))
    assert asked(person)["reason"] == "no_sandbox"
    byway.ok("approve", person.session)
    assert results(byway, person) == ["looked\n", "Created file.", "written"]


def test_with_no_sandbox_every_command_is_asked_for_and_reads_still_skip_secrets(byway):
    without_bubblewrap(byway)
    byway.ok("-c", WITHOUT_LANDLOCK, BYWAY, "daemon", "start", program=sys.executable)
    put(byway.home / ".ssh/id_test", SECRET)
    put(byway.home / "diary", "sesame seeds")
    calls = (shell("touch ran"), write("file"), search("sesame", path="~"), read("~/.ssh/id_test"))
    byway.model.steps += [Calls(*calls), Text("done")]

    done = byway.run("exec", "--approvals", "never", "go")

    assert "ask before every command" in done.stderr
    command, written, found, key = tool_results(byway.model.requests[-1])
    assert command.startswith("Denied")
    assert written.startswith("Denied")
    assert found == f"{byway.home}/diary:1:sesame seeds"
    assert "out of reach" in key
    assert os.listdir(byway.project) == []
    person = begin(byway, shell("touch ran"))
    byway.ok("approve", asked(person)["id"])
    person.wait_for("turn_ended")
    assert os.listdir(byway.project) == ["ran"]
