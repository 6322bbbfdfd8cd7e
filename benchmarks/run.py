"""Starting one agent as a person would, in a scratch home, against the scripted model."""

from __future__ import annotations

import contextlib
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import probes
from benchmarks.peers import Peer
from benchmarks.probes import Terminal
from benchmarks.scripted_model import ScriptedModel, Shell, Text

LONG_STEPS, LONG_CALLS = 100, 20  # 2,000 tool results, so over 2,100 messages.
LIMIT = 90.0  # Seconds that any one wait may take.


@dataclass
class Run:
    """One agent, set up for one run of one scenario."""

    peer: Peer
    root: Path  # The agent's own scratch folder, kept between runs.
    search_path: str
    model: ScriptedModel
    terminal: Terminal | None = None

    def __post_init__(self) -> None:
        for name in ("home", "tmp"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "PATH": self.search_path,
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            **self.peer.env,
        }
        self.enter(Path(tempfile.mkdtemp(prefix="project-", dir=self.root)))

    def enter(self, project: Path) -> None:
        """Work in `project`, a git repository, with the agent set to the model."""
        self.project = project
        subprocess.run(["git", "init", "-q", project], env=self.env, check=True)
        for name, text in self.peer.config(self.model.url, project).items():
            path = self.root / "home" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def spawn(self, *arguments: str) -> float:
        """Start the agent without a terminal, and return when."""
        with (self.root / "output.log").open("wb") as log:
            started = time.monotonic()
            self.process = subprocess.Popen(
                [self.peer.program, *arguments],
                env=self.env,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return started

    def finish(self, timeout: float = LIMIT) -> float:
        """Wait for the spawned agent to succeed, and return when it did."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError(f"running after {len(self.model.requests)} requests")
            time.sleep(0.002)
        if self.process.returncode:
            raise RuntimeError(f"exit status {self.process.returncode}")
        return time.monotonic()

    def launch(self, arguments: tuple[str, ...]) -> tuple[Terminal, float]:
        """Start the TUI and type until a key is echoed; return when that was."""
        term = Terminal([self.peer.program, *arguments], self.env, self.project)
        self.terminal = term
        probe = "q" + "".join(random.choices("bdfghmp", k=4))  # New to the history.
        while time.monotonic() < term.started + LIMIT:
            if term.is_raw():
                term.send(probe)
            with contextlib.suppress(TimeoutError):
                return term, term.when(probe, timeout=0.025)
        raise TimeoutError("typed input never appeared")

    def first_turn(self, term: Terminal) -> float:
        """Press Enter until the typed text reaches the model; return when it did."""
        index = len(self.model.requests)
        time.sleep(0.15)
        for _ in range(int(LIMIT / 0.2)):
            term.send("\r")
            with contextlib.suppress(TimeoutError):
                return self.model.wait(index, timeout=0.2).arrived
        raise TimeoutError("the typed prompt never reached the model")

    def chat(self, arguments: tuple[str, ...]) -> Terminal:
        """A TUI that has finished one turn and settled."""
        self.model.steps.append(Text("FIRSTREPLY"))
        term, _ = self.launch(arguments)
        self.first_turn(term)
        term.when("FIRSTREPLY", LIMIT)
        time.sleep(2)
        return term

    def enter_long_session(self) -> None:
        """Switch to a project with a long session, which the agent itself wrote."""
        self.enter(self.root / "long")
        if not (built := self.root / "long.built").exists():
            for step in range(LONG_STEPS):
                calls = (f"echo {step}-{i} {'word ' * 20}" for i in range(LONG_CALLS))
                self.model.steps.append(Shell(*calls))
            self.spawn(*self.peer.headless, "go")
            self.finish()
            self.model.wait(LONG_STEPS, timeout=0)
            self.model.requests.clear()
            probes.kill_tree()  # No daemon may still have the session in memory.
            built.touch()
