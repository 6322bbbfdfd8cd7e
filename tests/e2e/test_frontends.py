"""Many frontends on one daemon, and what may arrive on its socket."""

import json
import os
import signal
import stat
import sys
from pathlib import Path

import pytest

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from byway import __version__
from byway.runtime import paths
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend, connect
from tests.harness import until
from tests.processes import is_alive


def exchange(link, line):
    link.sendall((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
    return json.loads(link.makefile("rb").readline())


def test_all_frontends_see_the_same_events_and_the_first_answer_wins(byway, model):
    model.steps += [Calls(("shell", {"command": "touch ran", "escalate": True})), Text("done")]
    first = Frontend(byway)
    second = Frontend(byway, first.session)
    watcher = Frontend(byway, first.session, watch=True)
    second.submit("work")
    approval = first.wait_for("approval_requested")["approval"]["id"]

    for request in (req.Answer(first.session, "once"), req.Submit(first.session, "hello")):
        with pytest.raises(Refusal, match="only watching"):
            watcher.do(request)
    first.do(req.Answer(first.session, "deny", approval))
    with pytest.raises(Refusal, match="not pending"):
        second.do(req.Answer(first.session, "once", approval))

    for frontend in (first, second, watcher):
        frontend.wait_for("turn_ended")
        assert frontend.events() == byway.events(first.session)
    assert not (byway.project / "ran").exists()


def test_one_that_joins_mid_reply_sees_the_text_so_far(byway, model):
    model.steps += [gate := Gate(Text("before after", deltas=2), before=1)]
    first = Frontend(byway)
    first.submit("work")
    until(first.streamed)

    late = Frontend(byway, first.session, after=None)
    assert late.streamed() == "before"
    gate.open()

    late.wait_for("turn_ended")
    assert late.streamed() == "before after"


def test_a_stopped_frontend_holds_nobody_up_and_catches_up(byway, model):
    byway.ok("exec", "first")
    session = byway.session()["id"]
    with (byway.root / "followed").open("w+") as output:
        follower = byway.start("events", session, "--follow", stdout=output)
        until(lambda: "turn_ended" in (byway.root / "followed").read_text())
        follower.send_signal(signal.SIGSTOP)
        hub = byway.daemon()["pid"]
        memory = []
        for turn in range(12):
            model.steps += [Text("word " * 200_000, deltas=20)]
            assert len(byway.ok("exec", "--continue", f"turn {turn}")) == 999_999
            memory.append(int(open(f"/proc/{hub}/statm").read().split()[1]) * 4096)  # noqa: SIM115
            byway.ok("exec", "--continue", "/compact")

        follower.send_signal(signal.SIGCONT)

        stored = byway.ok("events", session)
        until(lambda: (byway.root / "followed").read_text().strip() == stored, "the follower")
    assert min(memory[-3:]) - max(memory[:4]) < 6 << 20  # The turns between sent it over 12 MB.


def test_each_turn_runs_in_its_senders_environment(byway, model):
    byway.ok("daemon", "start", env={"WHO": "starter"})
    model.steps += [gate := Gate(Shell("echo $WHO >> who")), Text("ok"), Shell("echo $WHO >> who")]
    byway.ok("exec", "--detach", "one", env={"WHO": "first"})
    byway.ok("exec", "--detach", "--continue", "two", env={"WHO": "second"})

    gate.open()

    model.wait(3)
    assert (byway.project / "who").read_text() == "first\nsecond\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"\xff\x00 not json", "not JSON"),
        (b'{"type": "spawn", "role": "x", "address": "y"}', "unknown type 'spawn'"),
        (b'{"type": "attach", "id": "7", "thread": "../../etc/passwd"}', "thread"),
        (b'{"type": "list_sessions"}', "must be hello"),
    ],
)
def test_a_malformed_message_is_refused_and_the_connection_goes_on(byway, line, cause):
    with connect(byway) as link:
        assert cause in exchange(link, line)["text"]
        assert exchange(link, {"type": "describe_daemon"})["version"] == __version__


def test_an_endless_line_is_cut_off_at_the_limit(byway):
    with connect(byway) as link:
        with pytest.raises(ConnectionError):
            link.sendall(b"x" * (80 << 20))
        assert "64 MiB" in json.loads(link.recv(1000))["text"]
    assert byway.ok("exec", "still there?") == "ok"


def test_a_frontend_past_the_limit_is_refused(byway):
    links = [connect(byway) for _ in range(513)]
    hello = {"type": "hello", "protocol": 1, "version": ""}

    replies = [exchange(link, hello | {"client": f"c{n}"}) for n, link in enumerate(links)]

    assert [reply["type"] for reply in replies] == ["welcome"] * 512 + ["refused"]
    for link in links:
        link.close()


def test_only_the_owner_can_reach_the_socket_or_the_rollouts(byway):
    byway.ok("exec", "work")

    for folder in (paths.sockets_root(), paths.sockets_dir(byway.env), byway.data):
        assert stat.S_IMODE(os.stat(folder).st_mode) == 0o700
    assert stat.S_IMODE(byway.rollout(byway.session()["id"]).stat().st_mode) == 0o600


def test_keys_reach_neither_the_disk_nor_the_daemons_environment(byway):
    byway.configure(provider='api_key_env = "LOCAL_API_KEY"')
    byway.ok("exec", "work", env={"LOCAL_API_KEY": "hunter2-secret"})
    daemon = byway.daemon()

    environments = [Path(f"/proc/{pid}/environ") for pid in (daemon["pid"], *byway.pids("zygote"))]
    contents = byway.stored() | {path: path.read_bytes() for path in environments}

    assert [path for path, content in contents.items() if b"hunter2" in content] == []


def upgraded(byway, *arguments):
    """Run the command line as the next version would, beside this version's daemon."""
    code = "import byway; byway.__version__ = '99'; from byway.frontends.main import main; main()"
    return byway.finish(byway.start("-c", code, *arguments, program=sys.executable))


def test_a_busy_daemon_of_another_version_is_left_alone_and_an_idle_one_replaced(byway, model):
    model.steps += [gate := Gate(Text("done"))]
    byway.ok("exec", "--detach", "work")
    old = byway.daemon()["pid"]

    refused = upgraded(byway, "sessions")
    assert refused.returncode == 1
    assert "byway daemon restart" in refused.stderr
    assert byway.daemon()["pid"] == old

    gate.open()
    byway.wait_for_state("idle")
    until(lambda: upgraded(byway, "sessions") and not is_alive(old))


def test_a_message_from_elsewhere_does_not_hand_a_goal_its_folder_or_rights(byway, model):
    model.steps += [gate := Gate(Text("working"))]
    session = byway.ok("exec", "--detach", "--sandbox", "read-only", "/goal work")
    model.wait(0)
    byway.ok("exec", "--detach", "--session", session, "--sandbox", "off", "hi", cwd=byway.root)

    gate.open()

    until(lambda: byway.session()["goal"]["state"] == "blocked")
    setups = [
        e["setup"] for e in byway.events(session, "turn_started") if e["prompt"]["kind"] == "goal"
    ]
    assert {(s["cwd"], s["rights"]["sandbox"]) for s in setups} == {
        (str(byway.project), "read-only")
    }


def test_a_sessions_id_does_not_choose_between_mains_approval_and_a_sides(byway, model):
    model.steps += [Calls(("shell", {"command": "true", "escalate": True}))] * 2
    person = Frontend(byway)
    person.submit("work")
    mains = person.wait_for("approval_requested")["approval"]["id"]
    side = person.open_side("question")
    sides = person.wait_for("approval_requested", thread=side)["approval"]["id"]

    refused = byway.run("approve", person.session)
    assert (refused.returncode, f"{mains}, {sides}" in refused.stderr) == (2, True)

    byway.ok("deny", mains)
    byway.ok("approve", person.session)
    assert person.wait_for("approval_answered", thread=side)["decision"] == "once"


def test_each_frontend_is_answered_in_its_own_language_unless_one_is_configured(byway):
    person = Frontend(byway)
    person.submit("work")
    person.wait_for("turn_ended")
    byway.ok("exec", "--continue", "привет", env={"LANG": "ru_RU.UTF-8"})

    assert person.status().locale is None
    assert byway.run("interrupt", person.session).stderr == "No turn is running.\n"
    byway.configure('locale = "ru"')
    assert "Сессии «zz» нет" in byway.run("events", "zz").stderr


def test_files_get_the_senders_umask_and_not_the_daemons(byway, model):
    byway.finish(byway.start("-c", "umask 002; byway daemon start", program="sh"))
    model.steps += [Shell("touch a"), Calls(("write_file", {"path": "b", "content": ""}))]

    byway.finish(byway.start("-c", "umask 077; byway exec work", program="sh"))

    assert [stat.S_IMODE((byway.project / name).stat().st_mode) for name in "ab"] == [0o600] * 2


def test_removing_the_data_folder_does_not_make_a_second_daemon(byway):
    byway.ok("exec", "one")
    first = byway.daemon()["pid"]

    byway.data.rename(byway.root / "removed")  # In one step, since the daemon still writes there.

    assert byway.ok("exec", "two") == "ok"
    assert byway.daemon()["pid"] == first
