"""/mcp. Changes go to the person's configuration file."""

import os
import re
from collections.abc import Callable

from byway.runtime import paths
from byway.runtime.commands import words
from byway.runtime.commands.invocation import Invocation
from byway.runtime.commands.survey import survey
from byway.runtime.config import edit, layers
from byway.runtime.config.layers import Config
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import catalogue, servers
from byway.runtime.mcp.messages import Report
from byway.runtime.mcp.servers import Table
from byway.runtime.protocol.replies import Done

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}\Z", re.ASCII)
VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)\Z", re.DOTALL)
SHOWN_DESCRIPTION = 80


def run(call: Invocation) -> Done:
    verb, rest = words.verb_of(call.argument)
    if verb in ("", "list") and not rest:
        return _show(call)
    if verb not in VERBS or not (rest or verb == "reload"):
        raise Misuse(say("mcp.usage"))
    return VERBS[verb](call, rest)


def _known(call: Invocation, typed: str) -> str:
    return words.pick(typed, servers.configured(call.config), "mcp.unknown")


def _state(report: Report | None) -> str:
    return catalogue.describe(report) if report else say("mcp.disabled")


def _show(call: Invocation, restart: tuple[str, ...] = ()) -> Done:
    config, rows = call.config, []
    if entries := servers.configured(config):
        reports = survey(call, config, restart, restart=True)
        rows = [(name, _state(reports.get(name))) for name in entries]
    return Done(f"{words.columns(rows) or say('mcp.none')}\n\n{say('mcp.usage')}")


def _reload(call: Invocation, name: str) -> Done:
    return _show(call, (_known(call, name),) if name else tuple(servers.configured(call.config)))


def _describe(call: Invocation, typed: str) -> Done:
    name = _known(call, typed)
    source = servers.configured(call.config)[name].source
    report = survey(call, call.config).get(name)
    rows = [
        (
            tool.name,
            say("mcp.read_only") if tool.effect == "read" else "",
            " ".join(tool.description.split())[:SHOWN_DESCRIPTION],
        )
        for tool in (report.tools if report else ())
    ]
    heading = say("mcp.heading", name=name, source=source, state=_state(report))
    return Done(f"{heading}\n{words.columns(rows)}".strip())


def _reread(call: Invocation) -> Config:
    config = call.config
    return layers.load(config.env, config.cwd, config.layers["session"], config.layers["flags"])


def _outcome(call: Invocation, name: str) -> Done:
    """Apply what was just saved, and say how the server stands now."""
    report = survey(call, _reread(call), (name,)).get(name)
    return Done(say("mcp.remark", name=name, state=_state(report)))


def add(call: Invocation, rest: str) -> Done:
    name, *given = words.as_a_shell_would(rest) or [""]
    if not NAME.match(name):
        raise Misuse(say("mcp.bad_name"))
    if existing := servers.configured(call.config).get(name):
        raise Refusal(say("mcp.exists", name=name, source=existing.source))
    table = _table_for(given)
    words_given = (table.get("command", ""), *table.get("args", ()))
    if any(_is_local_file(word, call.config.cwd) for word in words_given):
        table["cwd"] = call.config.cwd  # The script is this project's, wherever it is used from.
    servers.check("/mcp add", name, table)
    edit.save(call.config.env, ("mcp", name), table)
    return _outcome(call, name)


def _is_local_file(word: str, cwd: str) -> bool:
    return "." in word and not os.path.isabs(word) and os.path.isfile(os.path.join(cwd, word))


def _table_for(given: list[str]) -> Table:
    """Read `URL [HEADER: VALUE]...` or `[NAME=VALUE]... COMMAND [ARGUMENT]...`."""
    if given and given[0].lower().startswith(("http://", "https://")):
        pairs = [word.partition(":") for word in given[1:]]
        if not all(colon for _, colon, _ in pairs):
            raise Misuse(say("mcp.usage"))
        table: Table = {"url": given[0], "headers": {k.strip(): v.strip() for k, _, v in pairs}}
    else:
        env = {}
        while given and (variable := VARIABLE.match(given[0])):
            env[variable[1]], given = variable[2], given[1:]
        command = given[1:] if given[:1] == ["--"] else given
        if not command or command[0].startswith("-"):
            raise Misuse(say("mcp.usage"))
        table = {"command": command[0], "args": command[1:], "env": env}
    return {key: value for key, value in table.items() if value}


def _remove(call: Invocation, name: str) -> Done:
    own = paths.config_file(call.config.env)
    if name not in call.config.layers.get(own, {}).get("mcp", {}):  # Even a wrong table can go.
        name = _known(call, name)
        if (source := servers.configured(call.config)[name].source) != own:
            raise Refusal(say("mcp.not_yours", name=name, source=source))
    edit.save(call.config.env, ("mcp", name), None)
    try:
        remains = survey(call, _reread(call), (name,)).get(name)
    except Misuse as error:
        return Done(say("mcp.removed", name=name), warnings=(str(error),))
    return _outcome(call, name) if remains else Done(say("mcp.removed", name=name))


def _switch(call: Invocation, typed: str, *, on: bool) -> Done:
    name = _known(call, typed)
    edit.save(call.config.env, ("mcp", name, "enabled"), on)
    if servers.configured(_reread(call))[name].spec.enabled != on:
        raise Refusal(say("mcp.set_by_project", name=name))
    return _outcome(call, name)


VERBS: dict[str, Callable[[Invocation, str], Done]] = {
    "add": add,
    "remove": _remove,
    "enable": lambda call, name: _switch(call, name, on=True),
    "disable": lambda call, name: _switch(call, name, on=False),
    "reload": _reload,
    "tools": _describe,
}
