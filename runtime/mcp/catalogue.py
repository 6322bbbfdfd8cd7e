"""What a thread needs to know about MCP. This must stay cheap: the SDK is the host's alone."""

import os
from typing import TypeVar

from byway.runtime import addresses, plugins
from byway.runtime.config import trust
from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Tool
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import servers
from byway.runtime.mcp.messages import Orders, Report, ServersSurveyed, SurveyServers
from byway.runtime.protocol.internal import Question, Response
from byway.runtime.protocol.link import Link
from byway.runtime.protocol.replies import Remarked

R = TypeVar("R", bound=Response)


def has_servers(config: Config) -> bool:
    """Return whether any is enabled. Raises Misuse if a server's table is wrong."""
    return any(entry.spec.enabled for entry in servers.configured(config).values())


def warnings(config: Config) -> list[str]:
    """Return what the person should be told when they attach, such as an unaccepted .mcp.json."""
    owners = {folder: name for name, folder in plugins.installed().items()}
    return [
        say("plugin.unaccepted", name=plugin)
        if (plugin := owners.get(os.path.dirname(path)))
        else say("config.untrusted", path=path)
        for path, content in servers.files(config)
        if not trust.is_accepted(path, content)
    ]


def orders(config: Config) -> Orders:
    return Orders(servers.enabled(config), config.settings.locale)


def ask(link: Link, session: str, question: Question, kind: type[R]) -> R:
    return link.ask("mcp-host", addresses.mcp_host(session), question, kind)


def tools(config: Config, session: str, link: Link) -> tuple[Tool, ...]:
    """Bring the session's host in line with the configuration, and list its tools. Blocks."""
    question = SurveyServers(orders(config), for_turn=True)
    try:
        try:
            survey = ask(link, session, question, ServersSurveyed)
        except Refusal:  # The host died just now. Its successor remembers the tools.
            survey = ask(link, session, question, ServersSurveyed)
    except Refusal as refusal:
        link.show(Remarked(str(refusal)))
        return ()
    for report in survey.reports:
        if report.name in survey.news:
            link.show(Remarked(say("mcp.remark", name=report.name, state=describe(report))))
    return tuple(tool for report in survey.reports for tool in report.tools)


def describe(report: Report) -> str:
    values = {"name": report.name, "count": len(report.tools), "problem": report.problem}
    return say(f"mcp.{report.state}", **values)
