"""`byway bridge`: the daemon's protocol on standard input and output."""

import contextlib
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from byway import __version__
from byway.frontends.cli.options import Options
from byway.frontends.relay import Bridged, relay
from byway.runtime import environment, wire
from byway.runtime.errors import Refusal
from byway.runtime.protocol.replies import Refused
from byway.runtime.protocol.requests import PROTOCOL, Hello


def carry(options: Options) -> int:
    try:
        greeting = Bridged(PROTOCOL, __version__, options.cwd)
        link = options.place.connect()
    except Refusal as refusal:
        _write(wire.encode(Refused(str(refusal), refusal.exit_status)) + b"\n")
        return refusal.exit_status
    _write(wire.encode(greeting) + b"\n")
    # Behind --host there is another bridge, and the environment is that machine's to give.
    relay(_requests({} if options.host else environment.of_this_process()), link, _write)
    return 0


def _requests(env: dict[str, str]) -> Iterator[bytes]:
    """Pass lines on as they are, but for a Hello that asks to run turns, which gets `env`."""
    while line := sys.stdin.buffer.readline(wire.MAX_MESSAGE_BYTES):
        with contextlib.suppress(wire.Malformed):  # Judging other lines is for the daemon.
            if b"hello" in line and (hello := wire.decode(line, Hello)).env is not None:
                line = wire.encode(replace(hello, env=env)) + b"\n"
        yield line


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
