"""Byway as a person runs it: real processes, a scratch home, a clean environment."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from byway.runtime.snapshots.authorship import CLOCK_TICK
from tests.processes import is_alive

BYWAY = str(Path(sys.executable).with_name("byway"))
PATIENCE = float(os.environ.get("BYWAY_PATIENCE", "60"))  # Only a failing test waits this long.


def until(condition, what="a condition"):
    """Wait until `condition` returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, (
            f"gave up waiting for {what() if callable(what) else what}"
        )
        time.sleep(0.02)
    return found


def let_file_times_advance():
    """Wait until a file written now is dated later than every earlier one."""
    later = time.time() + CLOCK_TICK
    until(lambda: time.time() > later)


def paths_under(top):
    """List a tree that the daemon may be changing. Path.rglob raises if a folder goes meanwhile."""
    return [Path(up, name) for up, folders, files in os.walk(top) for name in folders + files]


def messages(request):
    """Return a Chat request's messages after the system prompt, as (role, content)."""
    return [(message["role"], message.get("content")) for message in request.json["messages"][1:]]


def tool_results(request):
    return [content for role, content in messages(request) if role == "tool"]


class Byway:
    """One user, with one daemon, a project folder and a scripted model."""

    def __init__(self, root, model):
        self.root, self.model = root, model
        self.home, self.project = root / "home", root / "project"
        self.data = self.home / ".local/share/byway"
        self.config = self.home / ".config/byway/config.toml"
        self.config.parent.mkdir(parents=True)
        self.project.mkdir()
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{Path(BYWAY).parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TZ": f"NOON{time.gmtime().tm_hour - 12:+}",  # So the date cannot change in a test.
        }
        self._started = []
        self.configure()

    def configure(self, top="", provider="", tables=""):
        """Write the user's file: top-level keys, keys of the scripted provider, further tables."""
        self.config.write_text(
            f'model = "local/scripted"\n{top}\n'
            f'[providers.local]\nbase_url = "{self.model.url}"\n{provider}\n{tables}\n'
        )

    def start(self, *arguments, cwd=None, env=None, program=BYWAY, **streams):
        process = subprocess.Popen(
            [program, *arguments],
            cwd=cwd or self.project,
            env=self.env | (env or {}),
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | streams,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def finish(self, process, text=None):
        out, err = process.communicate(text, timeout=PATIENCE)
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def wait_for_started(self):
        """Wait until every process from `start` has exited."""
        for process in self._started:
            process.wait(PATIENCE)

    def run(self, *arguments, text=None, **where):
        return self.finish(self.start(*arguments, stdin=subprocess.PIPE, **where), text)

    def ok(self, *arguments, **options):
        """Run a command that must succeed, and return its output."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, f"{done.stderr}\n{self.log()}"
        return done.stdout.strip()

    def sessions(self):
        return json.loads(self.ok("sessions", "--json", "--all"))

    def session(self):
        return self.sessions()[0]

    def wait_for_state(self, state):
        return until(lambda: [s for s in self.sessions()[:1] if s["state"] == state], state)[0]

    def events(self, session, kind=None):
        found = map(json.loads, self.ok("events", session).split("\n"))
        return [event for event in found if kind in (None, event["type"])]

    def rollout(self, session):
        return self.data / "sessions" / f"{session}.jsonl"

    def stored(self):
        """Return the content of every file in the home folder. Drafts come and go meanwhile."""
        contents = {}
        for path in paths_under(self.home):
            with contextlib.suppress(FileNotFoundError):
                contents |= {path: path.read_bytes()} if path.is_file() else {}
        assert contents
        return contents

    def daemon(self):
        done = self.run("daemon", "status", "--json")
        return json.loads(done.stdout) if done.returncode == 0 else None

    def pids(self, role):
        return [actor["pid"] for actor in self.daemon()["actors"] if actor["role"] == role]

    def kill(self, *pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until(lambda: not any(map(is_alive, pids)), "killed processes to go")

    def kill_daemon(self):
        daemon = self.daemon()
        self.kill(daemon["pid"], *(actor["pid"] for actor in daemon["actors"]))

    def log(self):
        path = self.home / ".local/state/byway/daemon.log"
        return path.read_text() if path.exists() else ""

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()
        self.run("daemon", "stop")
        log = self.log()
        shutil.rmtree(self.root, ignore_errors=True)
        assert "Traceback" not in log, log
