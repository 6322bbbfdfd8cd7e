"""Asking how the MCP servers stand, for /mcp, /apps and /plugins."""

from byway.runtime.commands.invocation import Invocation
from byway.runtime.config.layers import Config
from byway.runtime.mcp import catalogue
from byway.runtime.mcp.messages import Report, ServersSurveyed, SurveyServers


def survey(
    call: Invocation, config: Config, changed: tuple[str, ...] = (), *, restart: bool = False
) -> dict[str, Report]:
    """Bring the host in line with `config`, and report. Blocks.

    A running turn may be someone else's, with other credentials. So only `changed` are replaced.
    """
    only = changed if call.state.has_work else None
    question = SurveyServers(catalogue.orders(config), False, changed if restart else (), only)
    answer = catalogue.ask(call.link, call.session, question, ServersSurveyed)
    return {report.name: report for report in answer.reports}
