"""Side conversations, as a person sees them."""

import json
import re

from benchmarks.scripted_model import Calls, Error, Gate, Shell, Text
from tests.harness import messages, until
from tests.terminal.driver import SIDE_LINE

ESCALATE = Calls(("shell", {"command": "touch approved", "escalate": True}))
QUESTION = "outside the sandbox"


def side_line(status):
    return f"{SIDE_LINE} · main {status} · Esc to return"


def leave(window):
    window.press("Escape")
    window.wait_for_no(SIDE_LINE)


def start_held_turn(window, model, step=None):
    gate, index = Gate(step or Text("main is done")), len(model.requests)
    model.steps.append(gate)
    window.send("work")
    model.wait(index)
    window.wait_for("Working")
    return gate


def seconds_shown(screen):
    minutes, seconds = re.search(r"Working (\d+):(\d+)", screen).groups()
    return int(minutes) * 60 + int(seconds)


def test_screen_and_scrollback_are_the_same_after_a_side(terminal, model):
    window = terminal()
    long_answer = "\n\n".join(f"**side** line {n}" for n in range(60))
    model.steps.append(Text("\n\n".join(f"*main* line {n}" for n in range(40))))
    model.steps.extend([Text(long_answer), Text(long_answer)])
    window.send("hello")
    window.wait_until(lambda screen: "main line 39" in screen and "Working" not in screen)
    window.type("a draft")
    window.wait_for_draft("a draft")

    def look():
        # The status line is left out: it counts the side's tokens.
        shown = (window.screen(colour=True), window.scrollback(colour=True))
        return [text.rpartition("\n")[0] for text in shown], window.value("cursor_y")

    before = look()
    window.press("C-s")
    window.wait_for(side_line("is waiting for input"))
    window.send("a question")
    window.wait_for("side line 59")
    window.type("\x1b[<64;10;5M")  # The wheel.
    window.wait_for_no("side line 59")
    window.press(*["PPage"] * 6)
    window.wait_for("a question", "side line 0")
    leave(window)
    assert look() == before

    window.press("C-c")
    window.wait_for_draft("")
    before = window.scrollback().rpartition("\n")[0]
    window.send("/side another")
    window.wait_for("side line 59")
    leave(window)
    assert window.scrollback().rpartition("\n")[0] == before


def test_half_a_sentence_and_the_conversation_can_both_be_had_back(terminal, model):
    window = terminal()
    model.steps.extend([Text("hi"), Text("a lock")])
    window.send("hello")
    window.wait_for("  hi")
    window.send("/btw what is a mutex?")
    window.wait_for("a lock", SIDE_LINE)
    window.type("and a semaph")
    window.wait_for_draft("and a semaph")
    leave(window)
    assert window.draft() == ""

    window.press("Up")
    window.wait_for_draft("and a semaph")
    window.press("C-c")
    window.send("/sides")
    window.wait_for("what is a mutex?", "1/1")
    window.press("Enter")
    window.wait_for("1/2")
    window.press("Enter")
    window.wait_for("a lock", SIDE_LINE)


def test_no_key_in_a_side_answers_or_interrupts_main(terminal, model, byway):
    window = terminal()
    model.steps.extend([ESCALATE, Text("the side read yn"), Text("main goes on")])
    window.send("go")
    window.wait_for(QUESTION, "touch approved")
    window.send("/side")
    assert QUESTION not in window.wait_for(side_line("is waiting for approval"))
    window.press("M-y")
    window.send("yn")
    window.wait_for("the side read yn")
    window.press("Escape", "Escape")
    window.wait_for(QUESTION)
    window.send("/status")  # Its reply comes after anything that those keys could have sent.
    window.wait_for("Frontends", QUESTION)
    assert byway.session()["state"] == "awaiting_approval"
    assert not (byway.project / "approved").exists()

    window.send("y")
    window.wait_for("main goes on")
    assert (byway.project / "approved").exists()


def test_what_is_typed_or_queued_in_a_side_never_reaches_main(terminal, model):
    window = terminal()
    model.steps.extend([Gate(Text("streaming on", deltas=2), before=1), Text("main answers")])
    window.type("/side")
    window.wait_for_draft("/side")
    window.type("\r\x1b[200~MARKER one\x1b[201~\r")  # All before the side can have opened.
    window.wait_for("stream", SIDE_LINE)
    window.send("MARKER two")
    window.wait_for("1 message queued")
    leave(window)
    window.send("to main")
    window.wait_for("main answers")

    assert b"MARKER one" in model.requests[0].body
    assert [messages(request) for request in model.requests[1:]] == [[("user", "to main")]]
    assert "MARKER" not in window.scrollback()


def test_main_keeps_its_queue_draft_and_timer_and_goes_on_after_escape(terminal, model, byway):
    window = terminal()
    gate = start_held_turn(window, model, Shell("touch ran"))
    window.send("first queued")
    window.wait_for("1 message queued")
    window.send("second queued")
    window.type("a draft")
    window.wait_until(lambda screen: "2 messages queued" in screen and seconds_shown(screen) >= 1)
    before = seconds_shown(window.screen())

    window.press("C-s")
    assert "queued" not in window.wait_for(side_line("is paused"))
    leave(window)
    screen = window.wait_for("Working")
    assert re.findall("↳ (.*)", screen) == ["first queued", "second queued"]
    assert window.draft() == "a draft"
    assert seconds_shown(screen) >= before

    window.press("C-s")
    window.wait_for(side_line("is paused"))
    model.steps.extend([Text("one"), Text("two"), Text("three")])
    gate.open()
    until(lambda: byway.events(byway.session()["id"], "reply_finished"))
    assert not (byway.project / "ran").exists()
    leave(window)
    window.wait_for("  three")
    assert (byway.project / "ran").exists()
    sent = [text for role, text in messages(model.requests[-1]) if role == "user"]
    assert sent == ["work", "first queued", "second queued"]


def test_the_status_line_follows_main(terminal, model, byway):
    window = terminal()
    gate = start_held_turn(window, model)
    window.send("/side --parallel")
    window.wait_for(side_line("is working"))
    gate.open()
    assert "main is done" not in window.wait_for(side_line("has finished"))
    leave(window)
    window.wait_for("main is done")

    gate = start_held_turn(window, model, Error(400))
    window.send("/side")
    window.wait_for(side_line("is paused"))
    gate.open()
    window.wait_for(side_line("has failed"))
    leave(window)

    start_held_turn(window, model)
    window.send("/side")
    window.wait_for(side_line("is paused"))
    byway.ok("interrupt", byway.session()["id"])
    window.wait_for(side_line("was interrupted"))


def test_a_side_speaks_russian_and_refuses_mains_commands(terminal):
    window = terminal(env={"LANG": "ru_RU.UTF-8"})
    window.send("/side")
    window.wait_for("Ответвление из основного треда · основной тред ждёт ввод · Esc для возврата")
    window.send("/compact")
    window.wait_for("/compact недоступна в побочном разговоре")
    window.press("Escape")
    window.wait_for_no("Ответвление")
    window.send("/locale en")
    window.wait_for("Ask anything")


def test_a_side_with_context_repeats_mains_prefix_and_cache_key(terminal, model):
    window = terminal()
    model.steps.extend([*(Shell(f"echo {n}") for n in range(15)), Text("built"), Text("because")])
    window.send("build it")
    window.wait_for("built")
    window.send("/side --context why?")
    window.wait_for("because")

    main, side = (request.json for request in model.requests[-2:])
    assert side.pop("messages")[: len(main["messages"])] == main.pop("messages")
    assert side == main


def test_carry_leaves_a_note_unsent_and_changed_files_are_named(terminal, model, byway):
    window = terminal()
    model.steps.extend([Shell("echo x > made.txt"), Text("made it"), Text("A short note.")])
    window.send("/side make a file")
    window.wait_for("made it")
    window.send("/carry")
    window.wait_for("The side conversation changed: made.txt")

    assert window.draft() == "A short note."
    assert len(model.requests) == 3


def test_a_crashed_side_stays_until_escape(terminal, model, byway):
    window = terminal()
    model.steps.append(Text("an answer"))
    window.send("/side hello")
    window.wait_for("an answer")
    byway.kill(*byway.pids("side-thread"))
    window.wait_for("has ended", "an answer", SIDE_LINE)
    window.send("meant for the side")
    window.wait_until(lambda screen: screen.count("has ended") == 2)
    assert window.draft() == "meant for the side"
    leave(window)

    assert "meant for" not in window.scrollback()
    assert len(model.requests) == 1


def test_another_terminal_sees_the_pause_and_can_join(terminal, model, byway):
    first = terminal()
    model.steps.extend([Text("hi there"), Text("shared answer"), Text("main is back")])
    first.send("hello")
    first.wait_for("hi there")
    second = terminal("--continue", wait="hi there")
    first.send("/side ask")
    first.wait_for("shared answer")
    assert SIDE_LINE not in second.wait_for("Main is paused")
    second.send("for main")
    second.wait_for("1 message queued")
    second.send("/side")
    second.wait_for("shared answer", SIDE_LINE)

    leave(first)
    first.wait_for("Main is paused")
    second.close()
    first.wait_for("main is back")


def test_no_side_opens_until_the_reviews_pager_is_closed(terminal, model, byway, repository):
    (byway.project / "app.py").write_text("changed\n")
    finding = {"severity": "high", "file": "app.py", "line": 1, "title": "It is wrong"}
    gate = Gate(Text(json.dumps({"findings": [finding]})))
    model.steps.append(gate)
    refusal = "/side is unavailable during code review"
    window = terminal()
    window.send("/review")
    window.wait_for("Working")
    window.send("/side")
    window.wait_for(refusal)
    gate.open()
    assert refusal not in window.wait_for("It is wrong", "app.py:1", "Esc close")
    window.send("/side")
    window.wait_for(refusal, "It is wrong")
    window.press("Escape")
    window.wait_for_no("Esc close")
    window.send("/side")
    window.wait_for(SIDE_LINE)
