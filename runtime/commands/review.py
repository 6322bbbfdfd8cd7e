"""/review. A read-only agent thread does the work, and main's history gets its findings alone."""

import os
import re
import shlex

import msgspec
from msgspec.structs import replace

from byway.runtime import shipped, wire
from byway.runtime.commands.invocation import Invocation
from byway.runtime.conversation.values import Call
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done
from byway.runtime.repository import Repository

MAX_DIFF_CHARACTERS = 120_000
SEVERITIES = ("high", "medium", "low")
# Nobody means these as the first word of a focus.
SURELY_A_REF = re.compile(r"(?=\D*\d)[0-9a-f]{7,64}|HEAD[~^@].*|(origin|upstream)/.+|.+\.\..+")


class Finding(wire.Value, frozen=True):
    """One fault, as configs/prompts/review.md asks for it."""

    severity: str
    file: str
    title: str
    line: int | str | None = None
    detail: str = ""


class Review(wire.Value, frozen=True):
    """The reviewer's answer."""

    findings: list[Finding]
    summary: str = ""


def start(call: Invocation) -> Done:
    repository = Repository(call.config)
    ref, focus = _split(call.argument, repository)
    kind = "uncommitted" if not ref else "branch" if repository.is_branch(ref) else "commit"
    scope, words = say(f"review.{kind}", ref=ref), shipped.table("prompts/review_task")
    pinned = repository.resolve(ref) if kind == "commit" else shlex.quote(ref)
    task, warnings = [words[kind].format(ref=pinned)], [say("review.started", scope=scope)]
    if focus:
        task.append(words["focus"].format(focus=focus))
        warnings.append(say("review.focus", focus=focus))
    # Behind other work, today's diff would be stale when the review starts, so it reads its own.
    if kind == "commit" or not call.state.has_work:
        read = repository.of_commit if kind == "commit" else repository.against
        diff = read(ref) if ref else repository.uncommitted()
        if not diff.text:
            return Done(say("review.nothing", scope=scope), warnings=diff.warnings)
        # A character for each token of the window fills about a quarter of it.
        limit = min(call.status.window or MAX_DIFF_CHARACTERS, MAX_DIFF_CHARACTERS)
        task.append(words["diff"].format(diff=diff.text[:limit]))
        task += [words["cut"]] if len(diff.text) > limit else []
        warnings += diff.warnings
    arguments = wire.dumps({"scope": scope, "task": "\n\n".join(task)}).decode()
    done = call.start_turn(kind="call", call=Call(call.request.id, "review", arguments))
    return replace(done, action="pager", warnings=tuple(warnings))


def _split(argument: str, repository: Repository) -> tuple[str, str]:
    """Return the branch or commit that the argument starts with, if any, and the focus."""
    first, rest = (*argument.split(maxsplit=1), "", "")[:2]
    if first and repository.resolve(first):
        return first, rest
    if SURELY_A_REF.fullmatch(first) and not os.path.exists(os.path.join(repository.root, first)):
        raise Misuse(say("review.unknown_ref", ref=first))
    return "", argument


def present(answer: str) -> str:
    """List the findings, gravest first. An answer in any other form is left as it is."""
    try:
        # Models like to put a fence or a sentence around it.
        review = msgspec.json.decode(answer[answer.find("{") : answer.rfind("}") + 1], type=Review)
    except (msgspec.DecodeError, RecursionError):
        return answer
    findings = sorted(review.findings, key=_rank)
    entries = [_entry(number, finding) for number, finding in enumerate(findings, 1)]
    return "\n\n".join(filter(None, (review.summary, *(entries or [say("review.clean")]))))


def _rank(finding: Finding) -> int:
    severity = finding.severity.lower()
    return SEVERITIES.index(severity) if severity in SEVERITIES else 0  # "critical", most likely.


def _entry(number: int, finding: Finding) -> str:
    severity = finding.severity.lower()
    label = say(f"review.{severity}") if severity in SEVERITIES else severity
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    marker = f"{number}. "
    text = f"**{finding.title}** ({label}) `{place}`\n\n{finding.detail}".strip()
    return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text)
