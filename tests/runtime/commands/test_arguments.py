import pytest

from byway.runtime.commands import goal, review
from byway.runtime.conversation.values import Goal
from byway.runtime.errors import Misuse


@pytest.mark.parametrize(
    ("argument", "budget"),
    [
        ("ship it", None),
        ("--budget 5000 ship it", 5000),
        ("--budget=50K ship it", 50_000),
        ("--budget 1.5m ship it", 1_500_000),
        ("--budget 50,000 ship it", 50_000),
        ("--budget 50 000 ship it", 50_000),
        ("ship it --budget 5k", 5000),
        ("—budget 5к ship it", 5000),
        ("--budget 5k -- ship it", 5000),
    ],
)
def test_a_budget_is_read_as_people_write_it(argument, budget):
    assert goal.parse(argument) == Goal("ship it", budget=budget)


@pytest.mark.parametrize(
    "argument",
    [
        *("--budget", "--budget 5k", "--budget 0 x", "--budget -5 x", "--budget 1.500 x"),
        *("--budjet 5k fix", "-budget 5k fix", "fix --budget 5k the tests", "budget 5k fix tests"),
        *("fix --budjet 5k", "fix -budget 5k", "fix --budget $5", "fix --budget"),
        *("budget=5k", "--"),
    ],
)
def test_a_goal_with_an_unclear_budget_or_no_text_is_refused(argument):
    with pytest.raises(Misuse):
        goal.parse(argument)


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("-- make --budget 5k work", "make --budget 5k work"),
        ("document the --budget flag", "document the --budget flag"),
        ("- fix the tests\n- ship it", "- fix the tests\n- ship it"),
    ],
)
def test_a_goal_may_speak_of_options(argument, text):
    assert goal.parse(argument) == Goal(text)


def test_findings_are_taken_out_of_a_fence_and_the_gravest_comes_first():
    answer = """Here it is:
```json
{"findings": [{"severity": "Low", "file": "a", "line": "3-5", "title": "One"},
              {"severity": "critical", "file": "b", "title": "Two", "detail": "x\\ny"}]}
```"""

    assert (
        review.present(answer)
        == "1. **Two** (critical) `b`\n\n   x\n   y\n\n2. **One** (low) `a:3-5`"
    )


@pytest.mark.parametrize("answer", ["Looks fine.", "{broken", '{"findings": ["x"]}', "{}", "} {"])
def test_an_answer_in_another_form_is_shown_as_it_is(answer):
    assert review.present(answer) == answer


def test_a_review_without_findings_says_so():
    assert review.present('{"summary": "Good.", "findings": []}') == "Good.\n\nNo findings."
