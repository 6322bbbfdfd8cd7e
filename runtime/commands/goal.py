"""/goal. The rules that a goal then runs by are in conversation/goals.py."""

import re

from msgspec.structs import replace

from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation import goals
from byway.runtime.conversation.events import GoalChanged, MessageQueued
from byway.runtime.conversation.values import Goal, describe_goal
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

BUDGET_OPTION = re.compile(r"--budget(?:[=\s]+(\S*)|\Z)\s*")
BUDGET_CHANGE = re.compile(r"budget\s+(-?\d\S*)\Z")
TOKENS = re.compile(r"(\d{1,3}(?:[,_]\d{3})+|\d{1,15})([km]?)\Z", re.IGNORECASE)
MULTIPLIERS = {"": 1, "k": 1_000, "m": 1_000_000}


def run(call: Invocation) -> Done:
    goal, word = call.state.ledger.goal, call.argument.lower()
    if not word:
        return Done(describe_goal(goal))
    budget = BUDGET_CHANGE.match(word)
    if not (budget or word in ("pause", "resume", "clear")):
        return _pursue(call, _parse(call.argument))
    if goal is None:
        raise Refusal(say("goal.none"))
    if word == "resume":
        if goals.is_spent(goal):
            raise Refusal(say("goal.spent"))
        return _pursue(call, replace(goal, state="active"))
    if budget:
        goal = replace(goal, budget=_tokens(budget[1]))
    elif word == "pause" and goal.state == "active":
        goal = replace(goal, state="paused")
    call.record(GoalChanged(None if word == "clear" else goal))
    return Done(say("goal.cleared") if word == "clear" else describe_goal(goal))


def _pursue(call: Invocation, goal: Goal) -> Done:
    if call.request.id not in call.state.ledger.accepted:
        call.record(GoalChanged(goal))
        call.record(MessageQueued(goals.prompt(call.request.id, goal, call.sender)))
    return Done(turn=call.request.id, goal=True)


def _parse(argument: str) -> Goal:
    option = BUDGET_OPTION.match(argument)
    budget = _tokens(option[1] or "") if option else None
    text = argument[option.end() :] if option else argument
    if not text:
        raise Misuse(say("goal.usage"))
    return Goal(text, budget=budget)


def _tokens(text: str) -> int:
    match = TOKENS.match(text)
    tokens = int(match[1].replace(",", "")) * MULTIPLIERS[match[2].lower()] if match else 0
    if not tokens:
        raise Misuse(say("goal.bad_budget", text=text))
    return tokens
