"""Names of threads and actors.

A session's id is also its main thread's. Everything else that belongs to the session is named
SESSION-SUFFIX, so an address alone says whose it is.
"""

import os
import re
import zlib

HUB = "hub"
WRITER = "writer"
SESSION_PATTERN = r"^[0-9a-f]{12}\Z"
THREAD_PATTERN = r"^[0-9a-f]{12}(-[sa][0-9a-f]{8})?\Z"
_THREAD = re.compile(THREAD_PATTERN)
_CLIENT = "client:"


def new_id() -> str:
    return os.urandom(6).hex()


def session_of(address: str) -> str:
    return address.partition("-")[0]


def _member(session: str, letter: str, seed: bytes) -> str:
    return f"{session}-{letter}{zlib.crc32(seed):08x}"


# Ids follow from their cause, so that a request repeated after a crash finds the same thread.
def side(session: str, request_id: str) -> str:
    return _member(session, "s", request_id.encode())


def agent(session: str, call_key: str) -> str:
    return _member(session, "a", call_key.encode())


def executor(session: str, policy_digest: str) -> str:
    return f"{session}-x{policy_digest}"


def mcp_host(session: str) -> str:
    return f"{session}-mcp"


def tool_hosts(session: str) -> str:
    """Return the address that reaches all of a session's executors and its MCP host."""
    return f"{session}-tools"


def is_thread(address: str) -> bool:
    return _THREAD.match(address) is not None


def is_side(address: str) -> bool:
    return "-s" in address


def is_agent(address: str) -> bool:
    return "-a" in address


def is_executor(address: str) -> bool:
    return "-x" in address


def client(client_id: str) -> str:
    return _CLIENT + client_id


def client_id(address: str) -> str:
    return address.removeprefix(_CLIENT)


def is_client(address: str) -> bool:
    return address.startswith(_CLIENT)
