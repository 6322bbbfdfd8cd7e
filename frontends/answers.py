"""The words that answer a question. Those of every language count, whichever is in use."""

from byway.runtime.conversation.values import Decision

_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("y", "yes", "д", "да"), "once"),
    **dict.fromkeys(("a", "always", "в", "всегда"), "session"),
    **dict.fromkeys(("n", "no", "н", "нет"), "deny"),
}
_REASON_MARKS = ("n", "н")


def is_yes(text: str) -> bool:
    return decision_in(text) == ("once", "")


def decision_in(text: str) -> tuple[Decision, str] | None:
    """Read an answer to an approval: one word, or "n" and a reason. Other text is no answer."""
    word, _, reason = text.strip().partition(" ")
    if reason and word.lower() not in _REASON_MARKS:
        return None
    decision = _DECISIONS.get(word.lower())
    return decision and (decision, reason.strip())
