"""What a tool is given besides its arguments, and how it fails."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache

import msgspec

from byway.runtime import paths, shipped
from byway.runtime.sandbox import toolchains
from byway.runtime.sandbox.places import real_path
from byway.runtime.sandbox.policy import Policy
from byway.runtime.sandbox.programs import find_program
from byway.runtime.tools.jobs import Job, Jobs


def words(name: str, /, **values: object) -> str:
    """Return one of the things that tools say to a model."""
    text: str = shipped.table("prompts/tools")[name]
    return text.format_map(values)


class ToolError(Exception):
    """The call has failed. The text tells the model why, and what to try next."""

    def __init__(self, name: str, /, **values: object) -> None:
        super().__init__(words(name, **values))
        self.name = name


class Context(msgspec.Struct):
    """One call. Its tool runs in a worker thread; only `cancel` comes from another."""

    owner: str
    cwd: str
    env: Mapping[str, str]
    seen: Mapping[str, str]  # Fingerprints by real path, as the owner last saw the files.
    policy: Policy | None
    jobs: Jobs
    output_dir: str
    show: Callable[[str], object]  # Live output, for the person.
    cancelled: bool = False
    job: Job | None = None

    def locate(self, path: str) -> str:
        """Return a real path. Where no sandbox can start, this check is all that hides secrets."""
        real = real_path(path, self.cwd, self.env)
        if self.policy and self.policy.hides(real):
            raise ToolError("hidden", path=path)
        return real

    def program(self, name: str) -> str | None:
        return _program(name, self.env.get("PATH", os.defpath), paths.home(self.env), self.cwd)

    def start(self, *command: str) -> Job:
        if self.cancelled:
            raise ToolError("cancelled")
        env = toolchains.environment(self.policy, self.env) if self.policy else self.env
        self.job = self.jobs.start(self.owner, command, self.cwd, env)
        if self.cancelled:  # While it was starting.
            self.job.kill()
        return self.job

    def cancel(self) -> None:
        self.cancelled = True
        if self.job:
            self.job.kill()


@lru_cache(maxsize=16)
def _program(name: str, search_path: str, home: str, cwd: str) -> str | None:
    return find_program(name, {"PATH": search_path, "HOME": home}, cwd)
