"""The commands and their arguments. Only the command that is asked for gets a parser."""

import argparse
from typing import Any

from byway import __version__
from byway.frontends.cli.options import Options
from byway.runtime import i18n, shipped
from byway.runtime.i18n import say

Arguments = dict[str, dict[str, Any]]

SWITCH = {"action": "store_true"}
EITHER_WAY = {"action": argparse.BooleanOptionalAction}
CONTINUE: Arguments = {"--continue": {**SWITCH, "dest": "latest"}}
COMMON: Arguments = {
    "--model": {"metavar": "PROVIDER/NAME"},
    "--sandbox": {"choices": ("workspace-write", "read-only", "off")},
    "--approvals": {"choices": ("on-request", "always", "never")},
    "--cd": {"metavar": "DIR"},
    "--host": {"metavar": "SSH_HOST"},
}
VERSION: Arguments = {"--version": {"action": "version", "version": f"byway {__version__}"}}
SESSION: Arguments = {"id": {"metavar": "ID"}}
ATTACH = ("terminal.launch:attach", {"id": {"nargs": "?", "metavar": "ID"}, "--watch": SWITCH})

# Each command's MODULE:FUNCTION in frontends/, and its own arguments.
COMMANDS: dict[str, tuple[str, Arguments]] = {
    "": ("terminal.launch:start", {"prompt": {"nargs": "*", "metavar": "PROMPT"}, **CONTINUE}),
    "attach": ATTACH,
    "resume": ATTACH,
    "exec": (
        "cli.turns:execute",
        {
            "prompt": {"nargs": "+", "metavar": "PROMPT"},
            "--json": SWITCH,
            **CONTINUE,
            "--session": {"metavar": "ID"},
            "--detach": SWITCH,
        },
    ),
    "side": (
        "cli.turns:ask_side",
        {
            "prompt": {"nargs": "+", "metavar": "QUESTION"},
            "--json": SWITCH,
            "--session": {"metavar": "ID"},
            "--context": EITHER_WAY,
            "--parallel": EITHER_WAY,
            "--read-only": EITHER_WAY,
        },
    ),
    "events": ("cli.sessions:print_events", {**SESSION, "--follow": SWITCH}),
    "sessions": ("cli.sessions:print_sessions", {"--json": SWITCH, "--all": SWITCH}),
    "delete": ("cli.sessions:delete", SESSION),
    "approve": ("cli.sessions:approve", {**SESSION, "--always": SWITCH}),
    "deny": ("cli.sessions:deny", {**SESSION, "--reason": {"default": ""}}),
    "interrupt": ("cli.sessions:interrupt", SESSION),
    "daemon": (
        "cli.daemon:manage",
        {
            "action": {"choices": ("start", "stop", "restart", "run", "status")},
            "--json": SWITCH,
            "--resume": SWITCH,
        },
    ),
    "trust": ("cli.trust:review", {"--yes": SWITCH}),
    "doctor": ("cli.doctor:examine", {}),
    "acp": ("acp.agent:serve", {}),
    "bridge": ("cli.bridge:carry", {}),
    "completion": ("cli.completion:print_script", {"shell": {"choices": ("bash", "zsh", "fish")}}),
}


def parse(given: list[str]) -> Options:
    name, words = _split_command(given)
    handler, arguments = COMMANDS[name]
    wants_help = "-h" in words or "--help" in words  # Otherwise the catalogue is not even read.
    argparse._ = _in_our_words  # type: ignore[attr-defined]
    parser = argparse.ArgumentParser(
        f"byway {name}".strip(),
        description=say(f"cli.{name or 'byway'}") if wants_help else None,
        epilog=_overview() if wants_help and not name else None,
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    for argument, details in (arguments | COMMON | VERSION).items():
        described = say(f"arguments.{argument.lstrip('-')}") if wants_help else None
        parser.add_argument(argument, help=described, **details)
    options = parser.parse_args(words, Options(handler=handler, command=name, words=given))
    if getattr(options, "latest", False) and getattr(options, "session", None):
        parser.error(say("cli.continue_or_session"))
    if getattr(options, "resume", False) and options.action != "run":
        parser.error(say("cli.resume_needs_run"))
    return options


def _in_our_words(phrase: str) -> str:
    if i18n.current() == "en":
        return phrase
    keys = (key for key, english in shipped.table("locales/en/usage").items() if english == phrase)
    return next((say(f"usage.{key}") for key in keys), phrase)


def _split_command(words: list[str]) -> tuple[str, list[str]]:
    """Find the command, which may come after flags that every command takes."""
    at = 0
    while at < len(words) and words[at].partition("=")[0] in COMMON:
        at += 1 if "=" in words[at] else 2
    if at < len(words) and words[at] and words[at] in COMMANDS:
        return words[at], words[:at] + words[at + 1 :]
    return "", words


def _overview() -> str:
    rows = (f"  {name:<12}{say(f'cli.{name}')}" for name in COMMANDS if name)
    return "\n".join((say("cli.commands"), *rows))


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, width=100)  # Measuring the terminal would import shutil.
