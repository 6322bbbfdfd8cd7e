"""The model-server: keeps a runner process for each embedded model in use, for all sessions."""

import contextlib
import os
import subprocess
from functools import partial

import msgspec
from msgspec.structs import replace

from byway.actors.base import ProcessActor
from byway.actors.inbox import Inbox
from byway.runtime import addresses, i18n, paths, rendezvous, wire
from byway.runtime.embedded import server
from byway.runtime.embedded.messages import ModelReported, ServeModel
from byway.runtime.i18n import say
from byway.runtime.protocol.internal import Dismiss, Start
from byway.runtime.timers import Timer

ABANDONED_SECONDS = 3.0  # A thread that still wants a download asks again at once.


class Runner(msgspec.Struct, eq=False):
    """A process that holds one model. See runtime/embedded/runner.py."""

    order: ServeModel  # The latest.
    process: "subprocess.Popen[bytes]"
    waiting: list[tuple[str, str]] = []  # Threads, with their tickets.
    outcome: ModelReported | None = None
    timer: Timer | None = None


class ModelServer(ProcessActor):
    """Each question is answered by the runner's next report, so a download is a run of them."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._runners: dict[tuple[str, int], Runner] = {}
        self.on(ServeModel, self._serve)

    def on_stop(self) -> None:
        for runner in self._runners.values():
            runner.process.kill()
            runner.process.wait()

    def _serve(self, order: ServeModel, sender: str) -> None:
        runner = self._runners.get(_key(order)) or self._start(order)
        runner.order = order
        runner.waiting.append((sender, order.ticket))
        if runner.timer:
            runner.timer.cancel()
        if runner.outcome:
            self._answer(runner, runner.outcome)

    def _start(self, order: ServeModel) -> Runner:
        process = subprocess.Popen(
            rendezvous.python_command("byway.runtime.embedded.runner"),
            env=rendezvous.daemon_environment() | order.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        runner = self._runners[_key(order)] = Runner(order, process)

        def listen() -> int:
            assert process.stdin
            assert process.stdout
            with process:
                with contextlib.suppress(BrokenPipeError):
                    os.write(process.stdin.fileno(), wire.encode(order) + b"\n")
                for line in process.stdout:
                    self.soon(partial(self._hear, runner, wire.decode(line, ModelReported)))
            return process.returncode

        self.background(
            listen,
            partial(self._mourn, runner),
            lambda error: self._hear(runner, ModelReported(error=str(error))),
        )
        return runner

    def _hear(self, runner: Runner, report: ModelReported) -> None:
        if report.progress is None:
            runner.outcome = replace(report, remark="")
        if runner.waiting:  # If not, they are about to ask again, or the timer ends the runner.
            self._answer(runner, report)

    def _answer(self, runner: Runner, report: ModelReported) -> None:
        waiting, runner.waiting = runner.waiting, []
        for thread, ticket in waiting:
            self.send(thread, replace(report, ticket=ticket))
        if report.error:
            self._end(runner)  # So that the next question tries afresh.
        elif report.progress:
            runner.timer = self.after(ABANDONED_SECONDS, partial(self._end, runner))
        else:
            self._end_when_idle(runner)

    def _end_when_idle(self, runner: Runner) -> None:
        def decide(busy: bool) -> None:
            if runner.timer is timer:  # Otherwise it has been asked for since.
                (self._end_when_idle if busy else self._end)(runner)

        def look() -> None:
            assert runner.outcome
            self.background(
                partial(server.is_busy, runner.outcome), decide, lambda _: decide(False)
            )

        timer = runner.timer = self.after(runner.order.idle_seconds, look)

    def _mourn(self, runner: Runner, status: int) -> None:
        if runner.outcome is None:
            i18n.use(runner.order.locale)
            name, log = runner.order.source.name, paths.log_file()
            error = say("embedded.died", name=name, status=status, log=log)
            self._hear(runner, ModelReported(error=error))
        elif not runner.outcome.error:
            self._end(runner)

    def _end(self, runner: Runner) -> None:
        if self._runners.get(_key(runner.order)) is runner:
            del self._runners[_key(runner.order)]
            runner.process.kill()
            if not self._runners:
                self.send(addresses.HUB, Dismiss(self.address))


def _key(order: ServeModel) -> tuple[str, int]:
    return order.source.path, order.window
