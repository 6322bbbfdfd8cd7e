"""The tool-executor: runs the built-in tools, inside the sandbox unless its policy is None."""

import os
import subprocess

from byway.actors.tool_host import ToolHost
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.signals import Result
from byway.runtime.protocol.internal import RunTool


class ToolExecutor(ToolHost):
    """One per session and policy, shared by main, its side and its sub-agents."""

    def start_call(self, owner: str, request: RunTool) -> None:
        self.background(
            lambda: _run(request),
            lambda result: self.returned(owner, request.key, result),
            lambda error: self.returned(owner, request.key, Result(str(error), ok=False)),
        )

    def cancel_calls(self, owner: str, *, leftovers: bool) -> None:
        pass


def _run(request: RunTool) -> Result:
    arguments = arguments_of(request.call)
    if request.call.name == "read_file":
        with open(os.path.join(request.cwd, arguments["path"]), errors="replace") as file:
            return Result(file.read())
    done = subprocess.run(
        ["bash", "-c", arguments["command"]],
        cwd=request.cwd,
        env=request.env,
        check=False,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return Result(done.stdout.decode(errors="replace"), ok=done.returncode == 0)
