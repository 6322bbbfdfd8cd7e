"""Which of a repository's files make up the model that a name asks for."""

import posixpath
import re
from collections.abc import Iterable

from byway.runtime.errors import Refusal
from byway.runtime.i18n import say

USUAL_QUANTISATION = "Q4_K_M"
_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)


def gguf_files(repository: str, files: Iterable[str], wanted: str) -> list[str]:
    """Return one model's file, or all its parts. `wanted` is a file, a quantisation or empty."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        # An mmproj file is the eyes of a vision model, and no model by itself.
        if file.lower().endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(_PART.sub("", file), []).append(file)
    if not models:
        raise Refusal(say("embedded.no_gguf", repository=repository))
    if not wanted and len(models) == 1:
        return next(iter(models.values()))
    wanted = _PART.sub("", wanted) or USUAL_QUANTISATION
    matches = [name for name in models if name.lower() == wanted.lower()] or [
        name for name in models if _is_quantised(name, wanted)
    ]
    if len(matches) != 1:
        key = "embedded.several" if matches else "embedded.no_such_gguf"
        listed = ", ".join(matches or models)
        raise Refusal(say(key, repository=repository, wanted=wanted, files=listed))
    return models[matches[0]]


def _is_quantised(file: str, quantisation: str) -> bool:
    pattern = rf"(^|[-._]){re.escape(quantisation)}[-.]"
    return re.search(pattern, posixpath.basename(file), re.IGNORECASE) is not None
