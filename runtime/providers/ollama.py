"""Ollama drops the start of a prompt that is too long, and answers as if it had read it all.

Its OpenAI-compatible API has no switch for that, so Byway infers it, and errs towards compacting.
"""

import re

from byway.runtime.conversation.signals import ModelFailed
from byway.runtime.conversation.values import BYTES_PER_TOKEN, Usage, estimate_tokens
from byway.runtime.i18n import say
from byway.runtime.providers.api import ModelRequest
from byway.runtime.providers.encoding import prompt_tokens

SMALLEST_WINDOW = 2_048  # The oldest default, for a version that does not tell.
NEARLY_FULL = 0.9
MUCH_LESS = 0.6


def cannot_fit(request: ModelRequest, window: int) -> bool:
    return 0 < window <= sum(prompt_tokens(request, _likely_tokens))


def was_cut(request: ModelRequest, usage: Usage, window: int) -> bool:
    """Judge by the tokens that Ollama says it read."""
    if 0 < window <= usage.total:
        return True  # It made room for the reply by dropping the prompt.
    if sum(prompt_tokens(request, _most_tokens)) < (window or SMALLEST_WINDOW):
        return False
    counted, estimated = prompt_tokens(request, _likely_tokens)
    if usage.input < counted + estimated * MUCH_LESS:
        return True
    return cannot_fit(request, window) or 0 < window * NEARLY_FULL < usage.input


def _likely_tokens(text: str) -> int:
    return estimate_tokens(re.sub(r"(\W)\1+", r"\1", text))  # Indents and rules cost very little.


def _most_tokens(text: str) -> int:
    return estimate_tokens(text) * BYTES_PER_TOKEN


def overflow(request: ModelRequest, window: int) -> ModelFailed:
    text = say("model.would_be_cut", name=request.model, window=window or "?")
    return ModelFailed(text, overflow=True, window=window)
