"""Blanking out secrets in text that is shown or kept."""

import re
from collections.abc import Iterable

from byway.runtime.config.layers import Config
from byway.runtime.sandbox import policy

HIDDEN = "***"
SHORTEST_SECRET = 8  # A shorter value, such as "true", would blank out ordinary words.
SECRET_NAME = r"(?:(?:api|access|private|secret)[_-]?key|[_-]key|token|secret|passw(?:or)?d|пароль)"
# The first group of each is kept. Every repeat is bounded or anchored, so the time is linear.
SHAPES = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}KEY-----|\Z)",
        r"()\b(?:sk|rk|gh[opsur]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_][\w-]{20,}",
        r"()\b(?:A[KS]IA[0-9A-Z]{16}|AIza[\w-]{35})",
        r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"(://[^\s:/@]{0,200}:)[^\s/]{1,200}(?=@)",
        r"(\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{8,}",
        rf"""(?i)({SECRET_NAME}\\?["'`]? ?[:=] ?)(?:"[^"\n]{{1,200}}"|'[^'\n]{{1,200}}'|[^\s&]+)""",
        rf"(?i)({SECRET_NAME}(?: is)? [\"'`]?)(?=[^\s\"'`]{{0,40}}\d)[^\s\"'`]{{6,}}",
    )
)


def blank_out(text: str, config: Config) -> str:
    """Replace the environment's secrets, and whatever has the shape of one."""
    withheld = config.env.keys() - policy.command_environment(config).keys()
    text = without(text, (config.env[name].strip() for name in withheld))
    for shape in SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text


def without(text: str, secrets: Iterable[str]) -> str:
    """Replace these values, the longest first, since one may hold another."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return text
