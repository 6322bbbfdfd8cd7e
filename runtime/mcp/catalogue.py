"""What a thread needs to know about MCP. This must stay cheap: the SDK is the host's alone."""

from byway.runtime.config.layers import Config
from byway.runtime.conversation.values import Tool
from byway.runtime.protocol.link import Link


def has_servers(config: Config) -> bool:
    return False


def warnings(config: Config) -> list[str]:
    """Return what the person should be told when they attach, such as an unaccepted .mcp.json."""
    return []


def tools(config: Config, session: str, link: Link) -> tuple[Tool, ...]:
    """Bring the session's host in line with the configuration, and list its tools. Blocks."""
    return ()
