"""/goal. The rules that a goal then runs by are in conversation/goals.py."""

import re

from msgspec.structs import replace

from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation import goals
from byway.runtime.conversation.events import GoalChanged, MessageQueued
from byway.runtime.conversation.values import Goal, describe_goal
from byway.runtime.embedded.models import is_small
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

# A budget that was taken for part of the text would leave the goal without a limit.
LEADING_BUDGET = re.compile(r"\A--budget(?:[=\s]+(\d{1,3}(?: \d{3})+\b|\S*)|\Z)\s*")
TRAILING_BUDGET = re.compile(r"\s--budget[=\s]+(\d\S*)\Z")
BUDGET_CHANGE = re.compile(r"budget(?:\s+(-?\d[\d ]*\S*))?\Z")
TOKENS = re.compile(
    r"(\d{1,3}(?:[,_ ]\d{3})+|\d{1,15}|\d{1,9}\.\d{1,2}(?=[km]))([km]?)\Z", re.IGNORECASE
)
MULTIPLIERS = {"": 1, "k": 1_000, "m": 1_000_000}


def run(call: Invocation) -> Done:
    goal, word = call.state.ledger.goal, call.argument.lower()
    if word in ("", "status"):
        return Done(describe_goal(goal))
    budget = BUDGET_CHANGE.match(word)
    if not (budget or word in ("pause", "resume", "clear")):
        return _pursue(call, parse(call.argument))
    if goal is None:
        raise Refusal(say("goal.none"))
    if word == "resume":
        if goals.is_spent(goal):
            raise Refusal(say("goal.spent"))
        return _pursue(call, replace(goal, state="active"))
    if word == "clear":
        call.record(GoalChanged(None))
        return Done(say("goal.cleared"))
    if budget:
        goal = replace(goal, budget=_tokens(budget[1] or ""))
        if goal.state == "out_of_budget" and not goals.is_spent(goal):
            goal = replace(goal, state="paused")
    elif goal.state == "active":
        goal = replace(goal, state="paused")
    call.record(GoalChanged(goal))
    hint = [say("goal.resume_hint")] if goal.state == "paused" else []
    return Done("\n".join((describe_goal(goal), *hint)))


def _pursue(call: Invocation, goal: Goal) -> Done:
    words, warnings = call.message(goal.text)
    if words.id not in call.state.ledger.accepted:
        # Only the first turn carries the files that the goal mentions.
        first = goals.prompt(words.id, replace(goal, text=words.for_model), call.sender)
        call.record(GoalChanged(goal))
        call.record(MessageQueued(replace(first, text=goal.text, images=words.images)))
    if is_small(call.status.model):
        warnings += (say("goal.small_model"),)
    return Done(turn=words.id, goal=True, warnings=warnings)


def parse(argument: str) -> Goal:
    option = LEADING_BUDGET.search(argument) or TRAILING_BUDGET.search(argument)
    budget = _tokens(option[1] or "") if option else None
    text = (argument[: option.start()] + argument[option.end() :] if option else argument).strip()
    if not text:
        raise Misuse(say("goal.usage"))
    return Goal(text, budget=budget)


def _tokens(text: str) -> int:
    match = TOKENS.match(text)
    number = float(re.sub("[,_ ]", "", match[1])) if match else 0
    if not (match and number):
        raise Misuse(say("goal.bad_budget", text=text))
    return round(number * MULTIPLIERS[match[2].lower()])
