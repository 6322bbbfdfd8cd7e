"""`byway daemon`."""

import contextlib
import os
import time

from byway.frontends.cli.options import Options
from byway.frontends.cli.printer import print_json
from byway.frontends.lines import Lines
from byway.runtime import paths, rendezvous
from byway.runtime.errors import Refusal
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import DaemonDescribed
from byway.runtime.protocol.requests import DescribeDaemon, StopDaemon
from byway.runtime.sandbox import processes

REAPED_WITHIN_SECONDS = 2.0


def manage(options: Options) -> int:
    if options.action == "run":
        _run(resume=options.resume)
    if options.action == "status":
        _print_status(as_json=options.json)
    if options.action in ("stop", "restart"):
        _stop()
    if options.action in ("start", "restart"):
        options.client().call(DescribeDaemon(), DaemonDescribed)
    return 0


def describe() -> DaemonDescribed | None:
    """Ask the daemon about itself, whatever its version, without starting one."""
    if link := rendezvous.find():
        with link, contextlib.suppress(EOFError):
            lines = Lines(link)
            lines.send(DescribeDaemon())
            while lines.wait(rendezvous.START_SECONDS):
                for notice in lines.read():
                    if isinstance(notice, DaemonDescribed):
                        return notice
            raise Refusal(say("cli.daemon_silent", log=paths.log_file()))
    return None


def _print_status(*, as_json: bool) -> None:
    if (daemon := describe()) is None:
        raise Refusal(say("daemon.not_running"))
    if as_json:
        print_json({"pid": daemon.pid, "version": daemon.version, "actors": daemon.actors})
        return
    print(say("daemon.running", version=daemon.version, pid=daemon.pid))
    for actor in daemon.actors:
        print(f"{actor.pid:>8}  {actor.role:<15} {actor.session or ''}".rstrip())


def _stop() -> None:
    daemon, link = describe(), rendezvous.find()
    if daemon is None or link is None:
        return
    with link, contextlib.suppress(EOFError):
        lines = Lines(link)
        lines.send(StopDaemon())
        while True:
            lines.read()
    # Every process has closed its sockets, which comes a moment before it has gone.
    pids = (daemon.pid, *(actor.pid for actor in daemon.actors))
    deadline = time.monotonic() + REAPED_WITHIN_SECONDS
    while not all(map(processes.has_ended, pids)) and time.monotonic() < deadline:
        time.sleep(0.002)


def _run(*, resume: bool) -> None:
    claimed = rendezvous.claim()
    if claimed is None:
        raise Refusal(say("daemon.already_running"))
    command = rendezvous.daemon_command(*claimed, "--foreground", *["--resume"] * resume)
    os.execv(command[0], command)
