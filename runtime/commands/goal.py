"""/goal. The rules that a goal then runs by are in conversation/goals.py."""

import re

from msgspec.structs import replace

from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation import goals
from byway.runtime.conversation.events import GoalChanged, MessageQueued
from byway.runtime.conversation.values import Goal, Prompt, describe_goal
from byway.runtime.embedded.models import is_small
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done

# A budget that was taken for part of the text would leave the goal without a limit.
BUDGET_FLAG = "(?:--|[—–]-?)budget"  # Phones and Macs turn two hyphens into a dash.
LEADING_BUDGET = re.compile(rf"\A{BUDGET_FLAG}(?:[=\s]+(\d{{1,3}}(?: \d{{3}})+\b|\S*)|\Z)\s*")
TRAILING_BUDGET = re.compile(rf"\s{BUDGET_FLAG}[=\s]+(\d\S*)\Z")
STRAY_OPTION = re.compile(
    r"\A[-—–]+\w+ | \Abudget(?=[=\s]+\d) | (?<!\w)[-—–]+bud\w*(?=[=\s]+\W?\d|\Z)",
    re.IGNORECASE | re.VERBOSE,
)
END_OF_OPTIONS = re.compile(r"--(?:\s+|\Z)")
BUDGET_CHANGE = re.compile(r"budget(?:\s+(-?\d[\d ]*\S*))?\Z")
TOKENS = re.compile(
    r"(\d{1,3}(?:[,_ ]\d{3})+|\d{1,15}|\d{1,9}\.\d{1,2}(?=[kmкм]))([kmкм]?)\Z", re.IGNORECASE
)
MULTIPLIERS = {"": 1, "k": 1_000, "m": 1_000_000, "к": 1_000, "м": 1_000_000}
# Each of these would otherwise become a goal of its own, with no budget.
SYNONYMS = {"stop": "pause", "cancel": "clear", "off": "clear", "continue": "resume"}


def run(call: Invocation) -> Done:
    goal, word = call.state.ledger.goal, call.argument.lower().rstrip(".!").removesuffix(" now")
    word = SYNONYMS.get(word, word)
    if word in ("", "status", "help", "?"):
        return Done(say("goal.usage") if word in ("help", "?") else describe_goal(goal))
    budget = BUDGET_CHANGE.match(word)
    if not (budget or word in ("pause", "resume", "clear")):
        return _begin(call, parse(call.argument))
    if goal is None:
        raise Refusal(say("goal.none"))
    if word == "resume":
        if goals.is_spent(goal):
            raise Refusal(say("goal.spent"))
        # Its files were attached when it was set, and its text may hold piped data.
        return _pursue(call, replace(goal, state="active"), Prompt(call.request.id, goal.text))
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


def _begin(call: Invocation, goal: Goal) -> Done:
    old, is_resent = call.state.ledger.goal, call.request.id in call.state.ledger.accepted
    words, warnings = call.message(goal.text)
    if old and goals.is_active(call.state) and not is_resent:
        if call.can_ask:
            return Done(confirm=say("goal.confirm_replace", text=old.text))
        warnings += (say("goal.replaced", text=old.text),)
    done = _pursue(call, replace(goal, text=words.text), words)
    return replace(done, warnings=warnings + done.warnings)


def _pursue(call: Invocation, goal: Goal, words: Prompt) -> Done:
    if words.id not in call.state.ledger.accepted:
        # Only the first turn carries the files that the goal mentions.
        first = goals.prompt(words.id, replace(goal, text=words.for_model), call.sender)
        call.record(GoalChanged(goal))
        call.record(MessageQueued(replace(first, text=goal.text, images=words.images)))
    warnings = (say("goal.small_model"),) if is_small(call.status.model) else ()
    return Done(turn=words.id, goal=True, warnings=warnings)


def parse(argument: str) -> Goal:
    text, budget = argument, None
    if option := LEADING_BUDGET.match(text):
        text, budget = text[option.end() :], _tokens(option[1] or "")
    if end := END_OF_OPTIONS.match(text):
        text = text[end.end() :]
    else:
        if budget is None and (option := TRAILING_BUDGET.search(text)):
            text, budget = text[: option.start()], _tokens(option[1])
        if stray := STRAY_OPTION.search(text):
            raise Misuse(say("goal.stray_option", option=stray[0]))
    if not text.strip():
        raise Misuse(say("goal.usage"))
    return Goal(text.strip(), budget=budget)


def _tokens(text: str) -> int:
    match = TOKENS.match(text)
    number = float(re.sub("[,_ ]", "", match[1])) if match else 0
    if not (match and number):
        raise Misuse(say("goal.bad_budget", text=text))
    return round(number * MULTIPLIERS[match[2].lower()])
