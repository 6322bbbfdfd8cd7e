import os
import re
import shutil
import signal
import uuid
from pathlib import Path

import pytest

from benchmarks.scripted_model import Shell, Text
from tests.frontend import Frontend
from tests.harness import tool_results, until
from tests.processes import is_alive, processes_with
from tests.toolbox import in_turn, own_user, read, search, shell, together, write

BOTH = pytest.mark.parametrize("sandbox", ["workspace-write", "off"])


@pytest.fixture(scope="module")
def shared():
    with own_user() as user:
        yield user


def sleeper():
    """Return a command that waits for ever, and can be told from every other."""
    return f"sleep 9{uuid.uuid4().int % 10**8:08}"


def running(command):
    return [pid for pid in processes_with(command.replace(" ", "\0")) if is_alive(pid)]


def escaping(command):
    """Leave the group, the session, the parent and the environment."""
    return f"(setsid env -i /bin/{command} >/dev/null 2>&1 &)"


def peak_kib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_the_model_gets_output_errors_and_the_exit_status(shared):
    assert together(
        shared,
        shell("echo out; echo err >&2; exit 3"),
        shell("true"),
        shell("kill -9 $$"),
        shell(r"printf '\033[31mred\033[0m \377\0'"),
        shell("yes | head -1"),
    ) == [
        "out\nerr\n[exit status 3]",
        "(no output)",
        "[killed by signal 9]",
        "red \ufffd\ufffd",
        "y\n",
    ]


def test_no_command_can_hang_a_turn(shared):
    stray = sleeper()

    stdin, terminal, slow = together(
        shared,
        shell("cat; echo over"),
        shell("read line </dev/tty"),
        shell(f"{escaping(stray)}; trap '' TERM; echo begun; {stray}", timeout=3),
    )

    assert stdin == "over\n"
    assert "exit status 1" in terminal
    assert slow.startswith("begun\n[killed after 3 s.")
    until(lambda: not running(stray))


def test_bad_arguments_are_explained(shared):
    missing, nul, long, loose = together(
        shared,
        ("shell", {"cmd": "ls"}),
        shell("echo \0"),
        shell("#" * 3_000_000),
        shell("echo ok", timeout="5", escalate=None, description="unasked for"),
    )

    assert "required ones are: command" in missing
    assert "null byte" in nul
    assert "write_file" in long
    assert loose == "ok\n"


def test_calls_in_one_reply_run_at_once_and_writes_keep_their_order(shared):
    os.mkfifo(shared.project / "meet")

    results = together(
        shared,
        shell("cat meet", timeout=30),
        shell("echo met > meet", timeout=30),
        write("order", "first"),
        read("order"),
        write("order", "second"),
        shell("cat order"),
    )

    assert [results[i] for i in (0, 3, 5)] == ["met\n", "first", "second"]


@BOTH
def test_long_output_is_cut_and_the_rest_is_in_a_file_that_the_model_can_read(shared, sandbox):
    via = ("exec", "--sandbox", sandbox)
    whole = "".join(f"{n}\n" for n in range(1, 100_001))

    [output] = together(shared, shell("seq 100000"), via=via)

    cut, path = re.search(r"\.\.\. (\d+) bytes cut. The whole output is in (\S+)", output).groups()
    assert output.startswith(whole[:6_000])
    assert output.endswith(whole[-10_000:])
    assert int(cut) == len(whole) - 16_000
    assert Path(path).read_text() == whole
    [line] = together(shared, read(path, offset=50_000, limit=1), via=(*via, "--continue"))
    assert line.startswith("50000\n")


def test_memory_stays_flat_under_yes_and_under_one_huge_line(byway):
    together(byway, shell(f"{sleeper()} &"))  # So that the session is not parked.
    actors = [*byway.pids("tool-executor"), *byway.pids("main-thread"), byway.daemon()["pid"]]
    before = list(map(peak_kib, actors))

    endless, line = in_turn(
        byway,
        shell("yes", timeout=2),
        shell("printf start; head -c 500000000 /dev/zero | tr '\\0' x; printf end"),
        via=("exec", "--continue"),
    )

    assert re.search(r"^y\n.*\d+ bytes cut.*\ny\n.*killed after", endless, re.DOTALL)
    assert re.search(r"^startx+\n\[\.\.\. 499984008 bytes cut.*\]\nx+end$", line)
    assert all(peak_kib(pid) - was < 8_000 for pid, was in zip(actors, before, strict=True))
    assert max(log.stat().st_size for log in byway.data.glob("work/*/output/*")) == 16 << 20


def test_output_is_shown_while_the_command_runs(shared):
    os.mkfifo(shared.project / "go-on")
    shared.model.steps += [Shell("echo early; cat go-on"), Text("done")]
    person = Frontend(shared)

    person.submit("go")

    def shown():
        person.catch_up()
        return [i["text"] for i in person.items[person.session] if i["type"] == "output_streamed"]

    assert until(shown) == ["early\n"]
    (shared.project / "go-on").write_text("late")
    assert person.wait_for("tool_finished")["output"] == "early\nlate"
    person.wait_for("turn_ended")


def test_a_background_command_lives_on_and_its_output_can_be_read(shared):
    [started] = together(shared, shell("mkfifo /tmp/in; (cat /tmp/in; echo served) & echo up"))
    log = re.fullmatch(r"up\n\[A background .* goes to (\S+)\]", started)[1]

    together(shared, shell("echo request > /tmp/in", timeout=30), via=("exec", "--continue"))

    until(lambda: Path(log).read_text() == "request\nserved\n")


def test_orphans_are_collected_while_the_command_runs(shared):
    command = (
        "pid=$(sleep 0.01 >/dev/null & echo $!); while kill -0 $pid; do :; done 2>&-; echo gone"
    )
    assert together(shared, shell(command, timeout=30)) == ["gone\n"]


@BOTH
def test_closing_a_side_ends_all_that_it_started_and_nothing_of_mains(byway, model, sandbox):
    byway.configure(f'sandbox = "{sandbox}"')
    mains, earlier, present = sleeper(), sleeper(), sleeper()
    together(byway, shell(escaping(mains)))
    person = Frontend(byway, byway.session()["id"])
    model.steps += [Shell(escaping(earlier)), Shell(f"{escaping(present)}; {present}")]
    side = person.open_side("go")
    until(lambda: running(earlier) and len(running(present)) == 2)

    person.escape(side)

    until(lambda: not running(earlier) and not running(present))
    assert running(mains)
    byway.ok("daemon", "stop")
    until(lambda: not running(mains))


def test_an_interrupt_ends_the_command_but_not_an_earlier_server(shared):
    server, command = sleeper(), sleeper()
    shared.model.steps += [Shell(f"{server} &"), Shell(f"{escaping(command)}; {command}")]
    session = shared.ok("exec", "--detach", "go")
    until(lambda: len(running(command)) == 2)

    shared.ok("interrupt", session)

    until(lambda: not running(command))
    assert running(server)


@BOTH
def test_a_killed_executor_leaves_no_process(byway, sandbox):
    stray = sleeper()
    together(byway, shell(escaping(stray)), via=("exec", "--sandbox", sandbox))
    until(lambda: running(stray))

    byway.kill(*byway.pids("tool-executor"))

    until(lambda: not running(stray))


def test_a_new_daemon_ends_what_a_killed_one_left_and_nothing_else(byway, shared):
    left, anothers, fresh = sleeper(), sleeper(), sleeper()
    via = ("exec", "--sandbox", "off")
    together(shared, shell(escaping(anothers)), via=via)
    together(byway, shell(escaping(left)), via=via)
    until(lambda: running(left) and running(anothers))
    daemon = byway.daemon()
    pids = [daemon["pid"], *(actor["pid"] for actor in daemon["actors"])]
    for pid in pids:  # So that none of them can tidy up after another.
        os.kill(pid, signal.SIGSTOP)
    byway.kill(*pids)
    assert running(left)

    together(byway, shell(escaping(fresh)), via=via)

    until(lambda: not running(left))
    assert running(anothers)
    until(lambda: running(fresh))


@pytest.mark.parametrize("programs", [("rg", "grep"), ("grep",)], ids=["ripgrep", "grep"])
def test_search_finds_lines_and_says_what_it_left_out(shared, programs):

    folder, on_path = shared.root / programs[0], shared.root / f"bin-{programs[0]}"
    for name, content in {
        "a.py": "needle = 1\n",
        ".ci/b.txt": "hay\r\n--needle\r\n",
        ".git/c": "needle\n",
        "many/d": "again\n" * 500,
        "wide": "broad" * 100_000 + "\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    on_path.mkdir()
    for program in (*programs, "bwrap"):
        (on_path / program).symlink_to(shutil.which(program))

    found, globbed, dashed, nothing, many, wide, broken, missing = together(
        shared,
        search("needle"),
        search("needle", glob="*.py"),
        search("--needle", path=".ci/b.txt"),
        search("absent"),
        search("again"),
        search("broad"),
        search("[unclosed"),
        search("needle", path="nowhere"),
        cwd=folder,
        env={"PATH": str(on_path)},
    )

    assert found == ".ci/b.txt:2:--needle\na.py:1:needle = 1"
    assert (globbed, dashed) == ("a.py:1:needle = 1", ".ci/b.txt:2:--needle")
    assert nothing == "No matches."
    assert many.endswith(
        "d:200:again\n[Stopped after 200 matches. Narrow the pattern, path or glob.]"
    )
    assert wide.startswith("wide:1:broad")
    assert len(wide) < 400
    assert re.search("unclosed|Unmatched", broken)
    assert missing == "nowhere: No such file or directory."


def test_a_thread_cannot_overwrite_what_a_side_changed(shared):
    (shared.project / "plan").write_text("old")
    together(shared, read("plan"))
    together(shared, write("plan", "the side's"), via=("side",))

    refused, _, done = in_turn(
        shared, write("plan"), read("plan"), write("plan", "both"), via=("exec", "--continue")
    )

    assert "has changed since you last saw it" in refused
    assert (done, (shared.project / "plan").read_text()) == ("Wrote plan.", "both")


def test_commands_ignore_no_signal_however_the_daemon_was_started(byway, model):
    model.steps += [Shell("trap -p HUP INT QUIT PIPE; echo none")]

    byway.ok("-c", "nohup byway exec go & wait", program="sh")

    assert tool_results(model.wait(1)) == ["none\n"]
