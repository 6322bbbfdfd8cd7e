import json
import os
import pty
import select
import signal
import subprocess

import pytest

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from byway.frontends.cli.parser import COMMANDS, parse
from byway.runtime import i18n
from tests.harness import PATIENCE, messages, tool_results, until

COMPLETE = Calls(("update_goal", {"status": "complete"}))


class Tty:
    """A command with a terminal on its standard input, whose questions a test reads and answers."""

    def __init__(self, byway, *arguments, typed_ahead=b""):
        self.keyboard, theirs = pty.openpty()
        os.write(self.keyboard, typed_ahead)
        self.process = byway.start(*arguments, stdin=theirs)
        os.close(theirs)

    def expect(self, text):
        shown = b""
        while text.encode() not in shown:
            assert select.select([self.process.stderr], [], [], PATIENCE)[0], shown
            data = os.read(self.process.stderr.fileno(), 4096)
            assert data, shown
            shown += data
        return shown.decode()

    def type(self, text):
        os.write(self.keyboard, text.encode())


@pytest.mark.parametrize("locale", i18n.LOCALES)
def test_every_command_has_help_in_both_languages(locale, capsys):
    i18n.use(locale)
    try:
        for name in COMMANDS:
            with pytest.raises(SystemExit, match="0"):
                parse([*filter(None, [name]), "--help"])
            assert "--host" in capsys.readouterr().out
    finally:
        i18n.use("en")


@pytest.mark.parametrize(
    "words",
    ["exec", "exec --continue --session a b", "daemon start --resume", "exec --sandbox no a"],
)
def test_wrong_usage_exits_2(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(words.split())
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("exec", "не хватает аргументов: PROMPT"),
        ("exec --loud a", "неизвестные аргументы: --loud"),
        ("exec a --model", "аргумент --model: нужно значение"),
        ("exec a --json=1", "аргумент --json: значение '1' здесь не нужно"),
        ("daemon go", "аргумент action: нельзя выбрать 'go'"),
    ],
)
def test_wrong_usage_is_explained_in_russian(byway, words, complaint):
    shown = byway.run(*words.split(), env={"LANG": "ru_RU.UTF-8"}).stderr

    assert shown.startswith("использование: byway")
    assert f": ошибка: {complaint}" in shown


def test_mistakes_get_one_message_and_status_2(byway):
    mistakes = {
        ("exec", "--continue", "a"): "no session in",
        ("exec", "--cd", "nowhere", "a"): "no folder",
        ("exec", " "): "empty",
        ("exec", "/side"): "/side QUESTION",
        ("exec", "--detach", "/side"): "cannot be detached",
        ("events", "nothing"): "no session",
    }
    for words, expected in mistakes.items():
        done = byway.run(*words)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), words
        assert expected in done.stderr
    assert byway.sessions() == []


def test_a_goal_is_followed_until_it_stops_and_sets_the_status(byway, model):
    model.steps += [Shell("echo 1"), Text("more to do"), COMPLETE, Text("all done")]
    done = byway.run("exec", "/goal finish it")
    assert (done.returncode, done.stdout) == (0, "all done\n")

    model.steps += [Text("thinking")]
    done = byway.run("exec", "--json", "--continue", "/goal --budget 1 too much")
    states = [e["goal"]["state"] for e in map(json.loads, done.stdout.splitlines()) if "goal" in e]
    assert (done.returncode, states[-1]) == (1, "out_of_budget")


def test_ctrl_c_in_a_later_turn_of_a_goal_pauses_it(byway, model):
    model.steps += [Shell("echo 1"), Text("more to do"), Gate(Text("never"))]
    running = byway.start("exec", "/goal finish it")
    model.wait(2)

    running.send_signal(signal.SIGINT)

    assert byway.finish(running).returncode == 130
    assert byway.session()["goal"]["state"] == "paused"


def test_ctrl_c_while_queued_leaves_the_running_turn_alone(byway, model):
    model.steps += [Gate(Text("first"))]
    session = byway.ok("exec", "--detach", "first")
    queued = byway.start("exec", "--continue", "second")
    until(lambda: len(byway.events(session, "message_queued")) == 2)

    queued.send_signal(signal.SIGINT)

    assert byway.finish(queued).returncode == 130
    assert len(byway.events(session, "message_withdrawn")) == 1
    assert byway.session()["state"] == "running"


def test_an_approval_in_exec_side_is_asked_on_the_terminal(byway, model):
    model.steps += [Shell("echo ran"), Text("aside")]
    tty = Tty(byway, "exec", "--approvals", "always", "/side question", typed_ahead=b"y\n")

    assert "echo ran" in tty.expect("[y] once")
    tty.type("not now\n")

    assert byway.finish(tty.process).stdout == "aside\n"
    assert "not now" in tool_results(model.wait(1))[0]  # What was typed ahead answered nothing.


def test_a_question_on_the_terminal_goes_when_another_frontend_answers(byway, model):
    model.steps += [Shell("echo ran"), Text("done")]
    tty = Tty(byway, "exec", "--approvals", "always", "go")
    tty.expect("[y] once")

    byway.ok("approve", byway.session()["id"])

    assert byway.finish(tty.process).stdout == "done\n"
    assert "ran" in tool_results(model.wait(1))[0]


def test_deny_interrupt_follow_and_delete_act_from_outside(byway, model):
    model.steps += [Shell("echo ran"), Gate(Text("never"))]
    session = byway.ok("exec", "--detach", "--approvals", "always", "go")
    following = byway.start("events", session, "--follow")
    approval = until(lambda: byway.events(session, "approval_requested"))[0]["approval"]["id"]

    byway.ok("deny", approval, "--reason", "too risky")
    assert "too risky" in tool_results(model.wait(1))[0]
    assert byway.run("approve", approval).returncode == 1
    byway.ok("interrupt", "go")
    ended = next(e for e in map(json.loads, following.stdout) if e["type"] == "turn_ended")
    assert ended["outcome"] == "interrupted"
    byway.ok("delete", session)

    assert byway.finish(following).stderr == "byway: The session was deleted.\n"
    assert byway.sessions() == []


def test_stopping_the_daemon_under_exec_exits_1(byway, model):
    model.steps += [Gate(Text("never"))]
    running = byway.start("exec", "go")
    model.wait(0)

    byway.ok("daemon", "stop")

    done = byway.finish(running)
    assert (done.returncode, done.stderr) == (1, "byway: The daemon was stopped.\n")
    assert byway.daemon() is None


def test_a_command_that_leads_to_another_session_prints_its_id(byway, model):
    model.steps += [Text("one"), Text("two")]
    byway.ok("exec", "first")

    fork = byway.ok("exec", "--continue", "/fork")

    assert byway.ok("exec", "--session", fork, "second") == "two"
    assert len(messages(model.wait(1))) == 3
    assert len(byway.sessions()) == 2


def test_closed_and_full_streams_cause_no_traceback(byway):
    def shell(command):
        return byway.finish(byway.start("-c", command, program="sh"))

    assert shell("byway exec /status <&- >&- 2>&-").returncode == 0
    full = shell("byway exec /status >/dev/full")
    assert (full.returncode, "No space left" in full.stderr) == (1, True)
    gone, pipe = os.pipe()
    os.close(gone)
    done = byway.finish(byway.start("exec", "/status", stdout=pipe))
    os.close(pipe)
    assert (done.returncode, done.stderr) == (1, "")


def test_the_bridge_serves_a_frontend_that_knows_only_json(byway, model):
    model.steps += [Shell("echo $GREETING"), Text("done")]
    bridge = byway.start("bridge", stdin=subprocess.PIPE, env={"GREETING": "from the bridge"})
    cwd, thread = json.loads(bridge.stdout.readline())["cwd"], "0123456789ab"

    for request in (
        {"type": "hello", "protocol": 1, "version": "", "client": "me", "env": {}},
        {"type": "attach", "id": "1", "thread": thread, "create_in": cwd},
        {"type": "submit", "id": "2", "thread": thread, "text": "hello"},
    ):
        print(json.dumps(request), file=bridge.stdin, flush=True)

    items = (item for line in bridge.stdout for item in json.loads(line).get("items", ()))
    assert next(item for item in items if item["type"] == "turn_ended")["answer"] == "done"
    assert "from the bridge" in tool_results(model.wait(1))[0]
    assert byway.finish(bridge).returncode == 0


def test_a_command_that_asks_first_does_nothing_without_a_yes(byway):
    plugin = byway.root / "kit"
    plugin.mkdir()
    (plugin / ".mcp.json").write_text('{"mcpServers": {"kit": {"command": "true"}}}')
    byway.ok("exec", f"/plugins install {plugin}")

    for answer, status in (("\n", 1), ("y\n", 0)):
        assert "kit" in byway.run("exec", "/status").stderr
        tty = Tty(byway, "exec", "/plugins accept kit")
        tty.expect("[y/N]")
        tty.type(answer)
        assert byway.finish(tty.process).returncode == status
    assert byway.run("exec", "/status").stderr == ""


def test_a_side_that_dies_ends_the_command(byway, model):
    model.steps += [Gate(Text("never"))]
    asking = byway.start("side", "question")
    model.wait(0)

    byway.kill(*byway.pids("side-thread"))

    done = byway.finish(asking)
    assert (done.returncode, done.stderr) == (1, "byway: The side conversation has ended.\n")
