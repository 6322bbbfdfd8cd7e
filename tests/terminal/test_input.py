"""Typing, pasting, completing and rebinding."""

import pytest

from benchmarks.scripted_model import Calls, Gate, Text
from tests.harness import messages, tool_results
from tests.terminal.driver import EXITED, SIDE_LINE

LINES = "\n".join(f"line {n}\twith a tab" for n in range(200))


def last_message(model, index):
    return messages(model.wait(index))[-1][1]


def test_what_is_typed_during_the_start_is_kept(terminal, model):
    window = terminal(wait="›")
    window.type("early bird")
    window.wait_for("Byway 0.", "early bird")
    window.press("Enter")
    assert last_message(model, 0) == "early bird"


@pytest.mark.parametrize("bracketed", [True, False])
def test_a_paste_is_one_editable_draft(terminal, model, bracketed):
    window = terminal()
    window.paste(LINES + "\n", bracketed=bracketed)
    window.wait_for("line 199")
    window.press("Up", "C-a")
    window.type("edited ")
    window.wait_for("edited line 199")
    assert model.requests == []

    window.press("Enter")
    assert last_message(model, 0) == LINES.replace("line 199", "edited line 199")
    window.wait_for("200 lines in all")


def test_a_megabyte_can_be_pasted_edited_and_sent(terminal, model, byway):
    byway.configure(provider="context_window = 10000000")
    window, text = terminal(), "слово and word " * 70_000
    window.paste(text + "last")
    window.wait_for("last")
    window.send("!")
    assert last_message(model, 0) == text + "last!"


def test_lines_history_search_and_the_external_editor(terminal, model):
    window = terminal(env={"EDITOR": "sed -i s/two/three/"})
    window.type("one")
    window.press("C-j")
    window.send("two")
    assert last_message(model, 0) == "one\ntwo"
    window.send("another")
    model.wait(1)
    window.send("/quit")
    window.wait_for(EXITED)

    window = terminal(env={"EDITOR": "sed -i s/two/three/"})
    window.press("C-r")
    window.wait_for("Input history", "1/3")
    window.type("TWO")
    window.wait_for("1/1")
    window.press("Enter")
    window.wait_for_draft("two")
    window.press("C-g")
    window.wait_for_draft("three")
    window.press("Enter")
    assert last_message(model, 2) == "one\nthree"


def test_commands_and_paths_complete(terminal, model, byway):
    (byway.project / "мои заметки.txt").write_text("the secret word")
    window = terminal()
    window.type("/stat")
    window.wait_for("→ /status")
    window.press("Enter")
    window.wait_for("Frontends")

    window.type("read @замет")
    window.wait_for("→ ", "мои заметки.txt")
    window.press("Tab")
    window.wait_for_draft('read @"мои заметки.txt"')
    window.press("Enter")
    assert "the secret word" in last_message(model, 0)

    (byway.project / "a folder").mkdir()
    (byway.project / "a folder/inner.txt").touch()
    window.type('@"a fol')
    window.wait_for("→ a folder/")
    window.press("Tab")
    window.wait_for("→ a folder/inner.txt")
    window.press("Tab")
    window.wait_for_draft('@"a folder/inner.txt"')
    window.press("C-c")

    window.send("/mention мои заметки.txt")
    window.wait_for_draft('@"мои заметки.txt"')


def test_a_queued_message_can_be_taken_back_and_escape_interrupts(terminal, model):
    window = terminal()
    model.steps.append(Gate(Text("half of it", deltas=2), before=1))
    window.send("work")
    window.wait_for("half")
    window.send("second thoughts")
    window.wait_for("↳ second thoughts")
    window.press("M-Up")
    window.wait_for_draft("second thoughts")
    window.press("Escape")
    assert "queued" not in window.wait_for("Interrupted", "half")
    assert len(model.requests) == 1


def test_an_approval_takes_a_word_and_enter_so_typing_cannot_answer_it(terminal, model, byway):
    window = terminal()
    command = "touch made \x1b[2K# hidden"
    model.steps.append(Calls(("shell", {"command": command, "escalate": True})))
    window.send("go")
    window.wait_for(r"touch made \x1b[2K# hidden")
    window.send("yes and also this")
    window.wait_for("1 message queued", "outside the sandbox")
    window.send("n not today")

    assert "not today" in tool_results(model.wait(1))[0]
    assert not (byway.project / "made").exists()


def test_vi_mode_and_a_rebound_key_work_at_once_and_are_saved(terminal, model, byway):
    window = terminal()
    window.send("/keymap vi")
    window.wait_for("INSERT")
    window.type("wrong right")
    window.wait_for_draft("wrong right")
    window.press("Escape")
    window.wait_for("NORMAL")
    window.type("0dw")
    window.wait_for("› right")
    window.press("Enter")
    assert last_message(model, 0) == "right"

    window.send("/keymap side ctrl+c")
    window.wait_for("Ctrl+C cannot be rebound")
    window.send("/keymap side F2")
    window.wait_for("F2 side question")
    window.press("F2")
    window.wait_for(SIDE_LINE)
    assert 'side = ["f2"]' in byway.config.read_text()


def test_a_refused_message_stays_in_the_input(terminal, model, byway):
    window = terminal()
    byway.config.write_text("model = ")
    window.send("do not lose me")
    window.wait_for("config.toml")
    window.wait_for_draft("do not lose me")
    byway.configure()
    window.press("Enter")
    assert last_message(model, 0) == "do not lose me"
