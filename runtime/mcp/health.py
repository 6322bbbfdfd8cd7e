"""Trying each server once, outside any session, for `byway doctor`."""

import asyncio

from byway.runtime.config.layers import Config
from byway.runtime.mcp import catalogue, servers
from byway.runtime.mcp.connection import Connection
from byway.runtime.mcp.messages import Report
from byway.runtime.mcp.servers import Server
from byway.runtime.mcp.translate import Names


def check(config: Config) -> list[tuple[str, bool, str]]:
    """Return each enabled server's name, whether it works, and a line about it."""

    async def try_all(wanted: tuple[Server, ...]) -> list[Report]:
        return await asyncio.gather(*map(_try, wanted))

    reports = asyncio.run(try_all(servers.enabled(config)))
    return [(r.name, r.state == "ready", catalogue.describe(r)) for r in reports]


async def _try(server: Server) -> Report:
    connection = Connection(server, Names({}))
    try:
        await connection.wait(2 * server.spec.startup_timeout)
        return connection.report()
    finally:
        await connection.close()
