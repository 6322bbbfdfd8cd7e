"""A review's pager, beside everything else that a person may be doing."""

import json
import re

import pytest

from benchmarks.scripted_model import Gate, Text
from tests.harness import until

FINDING = {"severity": "high", "file": "app.py", "line": 1, "title": "It is wrong"}


@pytest.fixture
def reviewing(terminal, model, byway, repository):
    """Return a window whose review is under way, and the gate that holds the findings back."""
    (byway.project / "app.py").write_text("changed\n")
    model.steps.append(gate := Gate(Text(json.dumps({"findings": [FINDING]}))))
    window = terminal()
    window.send("/review")
    model.wait(0)
    window.wait_for("Working")
    return window, gate


def test_findings_leave_a_sentence_that_is_being_typed_alone(reviewing):
    window, gate = reviewing
    window.type("also check")
    window.wait_for_draft("also check")

    gate.open()
    window.wait_for("It is wrong")
    window.wait_for_no("Working")
    window.type(" the sql query")

    window.wait_for_draft("also check the sql query")


def test_a_terminal_that_has_moved_on_keeps_no_side_from_opening(reviewing, byway):
    window, gate = reviewing
    session = byway.session()["id"]
    window.send("/new")
    assert window.wait_for(f"/resume {session}").count("returns to it") == 1

    gate.open()

    until(lambda: byway.run("side", "--session", session, "question").returncode == 0, "a side")


def test_an_open_pager_still_keeps_sides_out_after_a_crash(reviewing, byway):
    window, gate = reviewing
    gate.open()
    window.wait_for("Esc close")

    byway.kill_daemon()
    until(lambda: re.search(r"Frontends +2", byway.ok("exec", "--continue", "/status")))

    assert "during code review" in byway.run("side", "question").stderr
