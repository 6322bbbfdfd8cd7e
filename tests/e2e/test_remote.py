import contextlib
import json
import os
import signal
import subprocess

import pytest

from benchmarks.scripted_model import Gate, Shell, Text
from byway.frontends.remote import Host, login_command
from byway.runtime.errors import Misuse
from tests.harness import messages, tool_results, until
from tests.hosts import Hosts, needs_sshd
from tests.terminal.driver import Terminal

pytestmark = needs_sshd


@pytest.fixture
def far(byway):
    with contextlib.closing(Hosts(byway)) as hosts:
        yield hosts.add("far")


def there(far):
    return "--host", "far", "--cd", str(far.project)


def test_a_turn_uses_the_remote_folder_and_environment_and_nothing_local(byway, far, model):
    folder = far.home / "it's a $folder"
    folder.mkdir()
    (folder / "notes.txt").write_text("kept afar\n")
    (far.home / ".bashrc").write_text("printf 'a greeting without a newline'\n")
    model.steps += [Shell("pwd; echo ${FROM_PROFILE}/${LOCAL_ONLY}"), Text("done")]

    words = ("exec", "--host", "far", "--cd", folder.name, "see @notes.txt")
    done = byway.run(*words, env={"LOCAL_ONLY": "leak"})

    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")
    assert "kept afar" in messages(model.wait(0))[0][1]
    assert f"{folder}\nremote-value/\n" in tool_results(model.wait(1))[0] + "\n"
    assert far.session()["cwd"] == str(folder)
    assert byway.daemon() is None


def test_the_other_commands_act_on_the_remote_machine(byway, far, model):
    subprocess.run(["git", "init", "-q", far.project], check=True)
    (far.project / "only-there.txt").write_text("new\n")
    (far.project / ".byway").mkdir()
    (far.project / ".byway/config.toml").write_text('approvals = "always"\n')
    model.steps += [Shell("echo approved"), Text("done")]

    byway.ok("trust", "--yes", *there(far))
    session = byway.ok("exec", "--detach", *there(far), "go")
    far.wait_for_state("awaiting_approval")
    byway.ok("--host=far", "approve", session[:5])

    assert "approved" in tool_results(model.wait(1))[0]
    # Without --cd, the session stays in its own folder.
    assert "only-there.txt" in byway.ok("exec", "--host", "far", "--session", session, "/diff")
    assert (
        json.loads(byway.ok("daemon", "status", "--json", "--host", "far"))["pid"]
        == far.daemon()["pid"]
    )
    assert byway.daemon() is None


def test_a_link_cut_in_the_middle_of_a_reply_loses_and_repeats_nothing(byway, far, model):
    model.steps += [gate := Gate(Text("half and half", deltas=2), before=1)]
    running = byway.start("exec", "--json", *there(far), "go")
    seen = []
    while not seen or seen[-1]["type"] != "reply_progressed":
        seen.append(json.loads(running.stdout.readline()))

    far.cut()
    gate.open()
    session = far.wait_for_state("idle")["id"]
    until(lambda: far.attempts > 2, "a second try")
    far.is_up = True

    seen += map(json.loads, running.stdout)
    assert byway.finish(running).returncode == 0
    stored = far.events(session)
    start = next(event for event in stored if event["type"] == "turn_started")
    assert seen[seen.index(start) :] == stored[stored.index(start) :]
    assert seen[-1]["answer"] == "half and half"
    assert len(model.requests) == 1


def test_a_side_outlives_a_cut_link_and_main_stays_paused(byway, far, model):
    model.steps += [main := Gate(Shell("true")), side := Gate(Text("aside", deltas=2), before=1)]
    model.steps += [Text("main again")]
    far.ok("exec", "--detach", "work")
    model.wait(0)
    asking = byway.start("side", *there(far), "question")
    model.wait(1)
    main.open()

    far.cut()
    until(lambda: far.attempts > 2, "a second try")
    assert (far.session()["side"], len(model.requests)) == (True, 2)
    far.is_up = True
    side.open()

    done = byway.finish(asking)
    assert (done.returncode, done.stdout) == (0, "aside\n")
    assert "reconnecting" in done.stderr
    assert far.wait_for_state("idle")["side"] is False
    assert len(model.requests) == 3


def test_ctrl_c_reaches_the_remote_turn_over_the_same_link(byway, far, model):
    model.steps += [Gate(Text("half and half", deltas=2), before=1)]
    running = byway.start("exec", "--json", *there(far), "go")
    # Nothing follows this event. Struck in the middle of a read, the client would connect again.
    next(line for line in running.stdout if json.loads(line)["type"] == "reply_progressed")

    os.killpg(running.pid, signal.SIGINT)  # A terminal signals ssh too.

    assert byway.finish(running).returncode == 130
    assert (far.session()["state"], far.attempts) == ("interrupted", 1)


def test_each_way_to_fail_says_what_to_do(byway, far):
    def failure(*words):
        done = byway.run(*words, "--host", "far")
        assert done.stdout == ""
        return done.returncode, done.stderr

    assert failure("sessions", "--cd", "gone") == (
        2,
        f"byway: far: There is no folder {far.home}/gone.\n",
    )

    far.program.unlink()
    status, text = failure("sessions")
    assert (status, "Byway is not installed on far" in text) == (1, True)
    assert "Byway is not installed on far" in failure("doctor")[1]

    greeting = '{"type":"bridged","protocol":1,"version":"9.9","cwd":"/"}'
    far.program.write_text(f"#!/bin/sh\necho '{greeting}'; cat\n")
    far.program.chmod(0o755)
    assert "far has Byway 9.9" in failure("sessions")[1]

    far.cut()
    status, text = failure("exec", "hello")
    assert (status, "Check that `ssh far` works" in text) == (1, True)


@pytest.mark.parametrize("host", ["", "-oProxyCommand=true", "a b", "a;b", "$(a)", "a\n"])
def test_a_host_is_never_an_option_or_a_command(host):
    with pytest.raises(Misuse, match="is not a host"):
        Host(host)


def test_arguments_cross_both_shells_unchanged(tmp_path):
    program = tmp_path / ".local/bin/byway"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "[%s]" "$@"; cat\n')
    program.chmod(0o755)
    (tmp_path / ".profile").write_text("echo litter; read eaten\n")
    arguments = ["a b", "'\"", "$(echo no) `x` \\", "line\nbreak", "*", "привет"]
    env = {"HOME": str(tmp_path), "SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}

    command = ["sh", "-c", login_command(arguments)]
    done = subprocess.run(
        command, env=env, input="input\n", capture_output=True, text=True, check=True
    )

    assert done.stdout == "".join(f"[{argument}]" for argument in arguments) + "input\n"


def test_the_terminal_completes_remote_files_and_stays_alive_while_the_link_is_down(
    byway, far, model
):
    (far.project / "only-there.txt").write_text("new\n")
    model.steps += [gate := Gate(Text("First half, second half.", deltas=2), before=1)]
    with Terminal(byway, *there(far)) as terminal:
        terminal.type("@only-th")
        terminal.wait_for("only-there.txt")
        terminal.press("C-u")
        terminal.send("go")
        terminal.wait_for("First half")

        far.cut()
        terminal.wait_for("reconnecting")
        terminal.type("a draft")
        terminal.wait_for_draft("a draft")
        gate.open()
        far.wait_for_state("idle")
        far.is_up = True

        terminal.wait_for("Reconnected", "second half.")
        assert terminal.scrollback().count("First half") == 1
        assert terminal.draft() == "a draft"
