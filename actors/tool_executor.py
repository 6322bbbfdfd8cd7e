"""The tool-executor: runs the built-in tools, inside the sandbox unless its policy is None."""

import msgspec

from byway.actors.inbox import Inbox
from byway.actors.tool_host import ToolHost
from byway.runtime import environment
from byway.runtime.conversation.signals import Result
from byway.runtime.protocol.internal import RunTool, Start
from byway.runtime.sandbox import inside, kernel, places
from byway.runtime.sandbox.policy import Policy
from byway.runtime.tools import dispatch
from byway.runtime.tools.context import Context
from byway.runtime.tools.jobs import Jobs


class ToolExecutor(ToolHost):
    """One per session and policy, shared by main, its side and its sub-agents."""

    def __init__(self, inbox: Inbox, start: Start) -> None:
        super().__init__(inbox, start)
        self._policy = msgspec.convert(start.arguments, Policy) if start.arguments else None
        self._output_dir = self._policy.output if self._policy else places.output_dir(self.session)
        self._running: dict[tuple[str, str], Context] = {}  # By owner and key.
        # The actor's thread and its workers are started later, so they inherit the confinement.
        if self._policy:
            inside.confine(self._policy)
        kernel.adopt_orphans()
        self._jobs = Jobs(self.address, lambda busy: self.soon(lambda: self.set_busy(busy)))

    def start_call(self, owner: str, request: RunTool) -> None:
        def show(text: str) -> None:
            self.soon(lambda: self.printed(owner, request.key, text))

        def finish(result: Result) -> None:
            if not context.cancelled:
                del self._running[owner, request.key]
                self.returned(owner, request.key, result)

        environment.adopt_umask(request.env)
        context = self._running[owner, request.key] = Context(
            owner=owner,
            cwd=request.cwd,
            env=request.env,
            seen=request.seen,
            policy=self._policy,
            jobs=self._jobs,
            output_dir=self._output_dir,
            show=show,
        )
        self.background(
            lambda: dispatch.run(request.call, context),
            finish,
            lambda error: finish(Result(str(error), ok=False)),
        )

    def cancel_calls(self, owner: str, *, leftovers: bool) -> None:
        for call in [call for call in self._running if call[0] == owner]:
            self._running.pop(call).cancel()
        if leftovers:
            self._jobs.kill_all(owner)

    def on_stop(self) -> None:
        for context in self._running.values():
            context.cancel()
        self._jobs.kill_all()
