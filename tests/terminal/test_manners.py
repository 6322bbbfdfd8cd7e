"""Scrollback, resizing, signals, the clipboard, and leaving the terminal as it was."""

import base64
import os
import re
import signal

import pytest

from benchmarks.scripted_model import Calls, Gate, Shell, Text
from tests.harness import BYWAY, until
from tests.terminal.driver import EXITED, SIDE_LINE

RUSSIAN_CTRL_C = "\x1b[1089::99;5u"


def answered(terminal, model, answer="the answer", **options):
    window = terminal(**options)
    model.steps.append(Text(answer))
    window.send("hello")
    last_word = f" {answer.split()[-1]}"  # Without the space, a random folder's name could match.
    window.wait_until(lambda screen: last_word in screen and "Working" not in screen)
    return window


def record(window, path):
    """Copy all that Byway writes to a file, and return a function that reads it."""
    path.touch()
    window.tmux("pipe-pane", f"cat >> {path}")
    return lambda: path.read_text(errors="replace")


def is_restored(window):
    window.type("stty -a | grep -c ' icanon' | sed s/^/cooked=/\n")
    window.wait_for("cooked=1")
    modes = ("alternate_on", "mouse_any_flag", "cursor_flag", "wrap_flag")
    return [window.value(mode) for mode in modes] == ["0", "0", "1", "1"]


def test_a_long_stream_is_printed_once_and_leaves_the_scrollback_alone(terminal, model, byway):
    window = terminal()
    written = record(window, byway.root / "written")
    text = "".join(f"Part **{n:03}**.\n\n```python\nx = {n:03}\n```\n\n" for n in range(100))
    gate = Gate(Text(text, deltas=400, pace=0.001), before=200)
    model.steps.append(gate)
    window.send("go")
    window.wait_for("x = 049")
    scrolled_off = window.tmux("capture-pane", "-p", "-S", "-", "-E", "-1")
    window.tmux("copy-mode", "-u")
    position = window.value("scroll_position")
    gate.open()
    window.wait_for("x = 099")

    everything = window.scrollback()
    assert everything.startswith(scrolled_off)
    assert re.findall(r"\d{3}$", everything.replace(".", ""), re.MULTILINE)[-200:] == [
        f"{n:03}" for n in range(100) for _ in range(2)
    ]
    assert everything.count("Part 0") == 100
    assert (window.value("pane_in_mode"), window.value("scroll_position")) == ("1", position)
    until(lambda: "099" in written())
    assert not re.search(r"\x1b\[[23]J|\x1b\[H|\x1bc", written())


def test_a_long_line_of_code_can_be_copied_from_the_screen_as_one_line(terminal, model):
    command = "curl " + " ".join(f"--option-{n}" for n in range(30))
    window = answered(terminal, model, f"```sh\n{command}\n```\nthe end")
    joined = window.tmux("capture-pane", "-p", "-J").split("\n")
    assert [line.strip() for line in joined if line.strip()][2:5] == ["› hello", command, "the end"]


def test_resizing_leaves_one_input_and_loses_nothing(terminal, model):
    window = answered(terminal, model, "日本語 is wide.\n\n" * 20 + "the end")
    window.type("черновик " * 9 + "日本語")
    window.wait_for("черновик 日本語")
    for columns, rows in ((40, 20), (120, 35), (40, 20)):
        window.resize(columns, rows)
        window.type("!")
        window.wait_for("日本語!")
        window.press("BSpace")
        window.wait_for_no("日本語!")
        everything = window.scrollback()
        assert [everything.count(text) for text in ("черновик", "is wide", "the end")] == [9, 20, 1]

    window.press("C-s")
    window.wait_for(SIDE_LINE, "Esc to return")
    window.resize(70, 25)
    window.wait_for("main is waiting for input · Esc to return")
    window.press("Escape")
    window.wait_for("the end")
    assert window.scrollback().count("черновик") == 9


def test_models_and_tools_cannot_send_sequences_or_markup(terminal, model, byway):
    window = terminal(env={"NO_COLOR": "1"})
    written = record(window, byway.root / "written")
    hostile = "\x1b]0;TITLE\x07\x1b[?1049h\x1b[31m\x9b2J[bold red]kept[/] &#27;[5m"
    (byway.project / "f").write_text(hostile)
    model.steps.extend([Shell("cat f"), Text(f"{hostile}\n```py\nif {hostile}\n```\nEND", 60)])
    window.send("go")
    assert window.wait_for("END").count("[bold red]kept[/]") == 3

    until(lambda: "END" in written())
    assert window.value("pane_title") != "TITLE"
    assert not re.search(r"\x9b|\x1b\]|1049|\x1b\[(\d+;)*([34]\d|5)m", written())


def test_exploration_folds_and_edits_show_as_coloured_diffs(terminal, model, byway, repository):
    (byway.project / "notes.txt").write_text("only when expanded\n")
    window = terminal(size=(100, 50))
    reads = [("read_file", {"path": path}) for path in ("app.py", "notes.txt")]
    edit = ("edit_file", {"path": "app.py", "old": "a - b", "new": "a + b"})
    model.steps.extend([Calls(*reads, ("search", {"pattern": "add"})), Calls(edit), Text("fixed")])
    window.send("fix it")
    screen = window.wait_for("Explored 1 search, 2 files", "Edit app.py +1 -1", "1 file changed")
    assert "only when expanded" not in screen
    assert "\x1b[32m+    return a + b" in window.screen(colour=True)

    window.send("/expand")
    assert window.wait_for("only when expanded").count("fixed") == 1
    window.send("/collapse")
    assert "only when expanded" not in window.wait_for("Explored")
    window.send("/diff")
    window.wait_for("Esc close", "+    return a + b")
    window.press("q")
    window.wait_for("fixed")


def test_the_pager_finds_text_and_goes_round(terminal, byway, repository):
    lines = [f"Игла {n}" if n in (100, 200) else f"straw {n}" for n in range(300)]
    (byway.project / "hay.txt").write_text("\n".join(lines))
    window = terminal()
    window.send("/diff")
    window.wait_for("+straw 0")

    window.press("C-f")
    window.paste("игла\n")
    window.wait_for_draft("игла")
    window.press("Enter")
    window.wait_for("+Игла 100", "n next")
    assert "\x1b[7mИгла" in window.screen(colour=True)
    for key, match in (("n", 200), ("n", 100), ("N", 200)):
        window.press(key)
        window.wait_for(f"+Игла {match}")

    window.press("?")
    window.send("ИГЛА")
    window.wait_for("Nothing matches", "+Игла 200")
    window.press("q")
    window.wait_for_no("Esc close")


def test_an_approval_shows_through_the_pager(terminal, model):
    model.steps.append(gate := Gate(Calls(("shell", {"command": "true", "escalate": True}))))
    window = terminal("go")
    window.press("C-o")
    window.wait_for("Esc close")

    gate.open()

    window.wait_for("Esc close", "waiting for an approval")


def test_a_commands_output_shows_while_it_runs(terminal):
    window = terminal()
    window.send("!echo $((40 + 2)) so far; exec sleep 600")
    window.wait_for("42 so far", "Working")
    window.press("C-c")
    window.wait_for("Interrupted")


def test_ctrl_c_clears_then_quits_in_any_layout(terminal, byway):
    window = terminal()
    window.type("привет")
    window.wait_for_draft("привет")
    window.type(RUSSIAN_CTRL_C)
    window.wait_for_draft("")
    window.type(RUSSIAN_CTRL_C)
    window.wait_for("again to quit")
    window.press("C-c")
    window.wait_for(f"{EXITED}0]")
    assert is_restored(window)


def test_the_terminal_is_restored_when_killed_in_a_side(terminal, model):
    window = terminal()
    model.steps.append(Text("row\n\n" * 50 + "last"))
    window.send("/side hello")
    window.wait_for("last")
    os.kill(window.pid, signal.SIGTERM)
    window.wait_for(f"{EXITED}143]")
    assert is_restored(window)


def test_ctrl_z_suspends_and_fg_brings_the_draft_back(terminal):
    window = terminal(command="exec bash --norc", wait="bash")
    window.type(f"{BYWAY}\n")
    window.wait_for("Byway 0.")
    window.type("a draft")
    window.wait_for_draft("a draft")
    window.press("C-z")
    window.wait_for("Stopped")
    assert is_restored(window)
    window.type("fg\n")
    window.wait_for_draft("a draft")
    window.press("C-u", "C-d")
    window.wait_for_no("local/scripted · context")


def test_quit_offers_no_way_back_to_a_session_that_was_never_stored(terminal):
    window = terminal()
    window.send("/rename solo")
    window.send("/quit")

    assert "byway attach" not in window.wait_for(EXITED)


def test_quit_leaves_a_turn_running_and_attach_returns_to_it(terminal, model, byway):
    gate = Gate(Text("first half, second half", deltas=2), before=1)
    model.steps.append(gate)
    window = terminal("do", "it", wait="first half")
    window.send("/quit")
    session = byway.session()
    window.wait_for("keeps running", f"{EXITED}0]", session["id"])
    assert session["state"] == "running"

    watcher = terminal("attach", "--watch", wait="Which session?")
    watcher.press("Enter")
    watcher.wait_for("first half", "WATCHING")
    watcher.type("ignored\r")
    gate.open()
    assert "ignored" not in watcher.wait_for("first half, second half")


def test_a_crash_is_hidden_and_a_stopped_daemon_is_explained(terminal, model, byway):
    window = answered(terminal, model)
    byway.kill_daemon()
    model.steps.extend([Text("after the crash"), Text("after the stop")])
    window.send("again")
    window.wait_for("after the crash")
    byway.ok("daemon", "stop")
    window.wait_for("connects again")
    window.send("once more")
    assert window.wait_for("after the stop").count("after the crash") == 1
    byway.ok("daemon", "stop")
    window.wait_until(lambda screen: screen.count("connects again") == 2)
    window.send("/quit")
    window.wait_for(EXITED)
    assert byway.daemon() is None


@pytest.mark.parametrize("is_stored", [True, False])
def test_turns_are_shown_again_after_a_reconnection_that_was_refused(
    terminal, model, byway, is_stored
):
    window = answered(terminal, model) if is_stored else terminal()
    byway.ok("daemon", "stop")
    window.wait_for("connects again")
    byway.configure('sandbox = "none"')
    window.send("hello again")
    window.wait_for("Bad configuration")
    window.wait_for_draft("hello again")

    byway.configure()
    model.steps.append(Text("back in sight"))
    window.press("Enter")

    window.wait_for("back in sight")


def test_a_slow_reply_shows_a_spinner_and_a_stuck_daemon_can_be_left(terminal, byway):
    window = terminal()
    (main,) = byway.pids("main-thread")
    os.kill(main, signal.SIGSTOP)
    try:
        window.send("/side")
        window.wait_until(lambda screen: re.search("^[⠀-⣿] /side", screen, re.MULTILINE))
        window.press("C-c", "C-c")
        window.wait_for(f"{EXITED}0]")
    finally:
        os.kill(main, signal.SIGCONT)


def test_a_bad_start_says_why_and_restores_the_terminal(terminal, byway):
    byway.config.write_text("model = ")
    window = terminal(wait=f"{EXITED}2]")
    assert "config.toml" in window.screen().replace("\n", "")
    assert is_restored(window)
    assert "needs a terminal" in byway.run().stderr


def test_copy_claims_only_what_it_can_confirm(terminal, model, byway):
    tools = byway.root / "tools"
    tools.mkdir()
    (tools / "xclip").write_text(f"#!/bin/sh\ncat > {tools}/clipboard\n")
    (tools / "xclip").chmod(0o755)
    desktop = f"env -u TMUX DISPLAY=:0 PATH={tools}:$PATH"

    inside_tmux = answered(terminal, model, "**ответ** one")
    inside_tmux.send("/copy")
    assert "Copied" not in inside_tmux.wait_for("tmux's paste buffer")
    assert inside_tmux.tmux("show-buffer") == "**ответ** one"

    for prefix in ("env -u TMUX", f"{desktop} SSH_TTY=/dev/pts/9"):
        window = terminal(command=f"{prefix} {BYWAY} --continue", wait="ответ")
        written = record(window, byway.root / f"written{len(prefix)}")
        window.send("/copy")
        assert "Copied" not in window.wait_for("cannot be confirmed")
        wanted = base64.b64encode("**ответ** one".encode()).decode()
        until(lambda: f"\x1b]52;c;{wanted}" in written())  # noqa: B023
    assert not (tools / "clipboard").exists()

    window = terminal(command=f"{desktop} {BYWAY} --continue", wait="ответ")
    window.send("/copy")
    window.wait_for("Copied")
    assert (tools / "clipboard").read_text() == "**ответ** one"


def test_an_approval_rings_the_bell(terminal, model, byway):
    window = terminal()
    written = record(window, byway.root / "written")
    model.steps.append(Calls(("shell", {"command": "true", "escalate": True})))
    window.send("go")
    until(lambda: "\x1b]9;Byway is waiting for an approval\x1b\\\a" in written())
