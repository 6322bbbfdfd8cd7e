import json
import subprocess

import pytest

from benchmarks.scripted_model import Error, Gate, Shell, Text
from byway.runtime.errors import Refusal
from byway.runtime.protocol import requests as req
from tests.frontend import Frontend
from tests.harness import messages

FINDINGS = json.dumps(
    {
        "summary": "Risky.",
        "findings": [
            {"severity": "low", "file": "app.py", "line": 1, "title": "Vague name"},
            {
                "severity": "high",
                "file": "new.py",
                "line": 7,
                "title": "Loses data",
                "detail": "X.",
            },
        ],
    }
)


@pytest.fixture
def git(byway):
    """A repository with a commit on main, one on a branch, an edit and an untracked file."""

    def run(*arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=byway.project, env=byway.env, check=True)

    run("init", "-qb", "main")
    for name, branch in (("app", "main"), ("feature", "feature")):
        run("checkout", "-qB", branch)
        (byway.project / f"{name}.py").write_text(f"{name}_committed = 1\n")
        run("add", ".")
        run("commit", "-qm", name)
    (byway.project / "app.py").write_text("edited = 1\n")
    (byway.project / "new.py").write_text("untracked = 1\n")
    return run


def test_a_separate_read_only_thread_reviews_and_main_gets_the_findings_alone(byway, model, git):
    model.steps += [Text("hi"), Shell("touch by-the-reviewer"), Text(FINDINGS)]
    byway.ok("exec", "main-only-words")

    shown = byway.ok("exec", "--continue", "/review error handling")
    byway.ok("exec", "--continue", "fix 2")

    assert shown == (
        "Risky.\n\n1. **Loses data** (high) `new.py:7`\n\n   X.\n\n"
        "2. **Vague name** (low) `app.py:1`"
    )
    ((_, task),) = messages(model.wait(1))
    assert all(words in task for words in ("+edited", "+untracked", "error handling"))
    assert not (byway.project / "by-the-reviewer").exists()
    assert shown in messages(model.wait(3))[-2][1]
    assert b"by-the-reviewer" not in model.wait(3).body
    assert b"+edited" not in model.wait(3).body
    assert byway.ok("side", "with no pager, the review is over") == "ok"


def test_a_branch_or_a_commit_sets_what_is_reviewed(byway, model, git):
    model.steps += [Text("Not in the asked form.")]

    assert byway.ok("exec", "/review main") == "Not in the asked form."
    byway.ok("exec", "/review HEAD~1 naming")

    added = [
        [word for word in (b"+app_committed", b"+feature_committed", b"+edited") if word in r.body]
        for r in model.requests
    ]
    assert added == [[b"+feature_committed", b"+edited"], [b"+app_committed"]]


def test_with_nothing_to_review_no_request_is_made(byway, model, git):
    git("stash", "-qu")

    assert "nothing to review" in byway.ok("exec", "/review")
    assert byway.run("exec", "/review deadbeef12").returncode == 2
    assert byway.run("exec", "/review", cwd=byway.home).returncode == 1
    assert (model.requests, byway.sessions()) == ([], [])


def test_a_review_that_fails_exits_1(byway, model, git):
    model.steps += [Error(400)]

    done = byway.run("exec", "/review")

    assert (done.returncode, "scripted error" in done.stderr) == (1, True)


def test_no_side_opens_from_the_start_of_a_review_until_its_pager_is_closed(byway, model, git):
    model.steps += [gate := Gate(Text(FINDINGS))]
    person = Frontend(byway)
    assert person.submit("/review").action == "pager"
    model.wait(0)
    with pytest.raises(Refusal, match=r"^/side is unavailable during code review$"):
        person.submit("/side")

    gate.open()
    person.wait_for("turn_ended")

    elsewhere = byway.run("side", "question")
    assert (elsewhere.returncode, "during code review" in elsewhere.stderr) == (1, True)
    person.do(req.ClosePager(person.session))
    assert person.open_side()
