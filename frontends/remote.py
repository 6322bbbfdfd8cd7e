"""Reaching the daemon of another machine: OpenSSH carries the protocol to `byway bridge` there."""

import contextlib
import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence

from byway import __version__
from byway.frontends.client import Client
from byway.frontends.relay import Bridged, chunks, relay
from byway.runtime import wire
from byway.runtime.errors import Misuse, Refusal, refusal
from byway.runtime.i18n import say
from byway.runtime.paths import Env
from byway.runtime.protocol.replies import Notice, Refused
from byway.runtime.protocol.requests import PROTOCOL

LINGER_SECONDS = 60
RETRY_SECONDS = 600.0
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 5.0
SSH_EXIT_SECONDS = 2.0
SHOWN_LINES = 5
SSH_FAILED, NOT_FOUND = 255, 127

# ssh puts the host into the shell commands of its configuration, such as ProxyCommand.
HOST = re.compile(r"[\w\[][\w.@:/%+\[\]-]*")
# A link that has gone silent is given up after 20 seconds, rather than the kernel's two hours.
SSH_OPTIONS = ("ConnectTimeout=15", "ServerAliveInterval=5", "ServerAliveCountMax=3")
# A host's entry may be set up for people: with tmux as its command, or ports that are in use.
OVERRIDDEN = ("RemoteCommand=none", "ClearAllForwardings=yes")


class Unreachable(Refusal):
    """ssh could not get through, which may pass."""


class Host:
    """Another machine, and a folder on it. The default is the home folder there."""

    def __init__(self, name: str, folder: str | None = None) -> None:
        if not HOST.fullmatch(name):
            raise Misuse(say("remote.bad_host", host=name))
        self.name = name
        self._folder = folder
        self._cwd = ""
        self._spare: socket.socket | None = None

    @property
    def cwd(self) -> str:
        """The folder, as that machine resolves it."""
        if not self._cwd:
            self._spare = self.connect()
        return self._cwd

    def client(self, *, watch: bool = False, env: Env | None = None) -> Client:
        """Return a client that sends no environment, not even `env`: the bridge gives its own."""
        link = self.connect()
        return Client(link, connect=self._redial, watch=watch, env={}, linger=LINGER_SECONDS)

    def connect(self) -> socket.socket:
        """Dial once. ssh may ask for a password, and a failure is final."""
        spare, self._spare = self._spare, None
        return spare or self._dial(self._folder, ())

    def run(self, arguments: Sequence[str]) -> int:
        """Run a command of that machine's Byway on our own streams, and return its status."""
        terminal = "-t" if sys.stdin.isatty() and sys.stdout.isatty() else "-T"
        command = self._command(arguments, terminal, "-oLogLevel=ERROR")
        with _starting(command):
            status = subprocess.call(command)
        if status in (SSH_FAILED, NOT_FOUND):
            raise self._explain(status, "")
        return status

    def _command(self, arguments: Sequence[str], *options: str) -> list[str]:
        try:
            ssh = shlex.split(os.environ.get("BYWAY_SSH", "")) or ["ssh"]
        except ValueError as error:
            raise Misuse(say("remote.bad_command", error=error)) from None
        settings = [f"-o{option}" for option in (*SSH_OPTIONS, *OVERRIDDEN)]
        return [*ssh, *options, *settings, "--", self.name, login_command(arguments)]

    def _dial(self, folder: str | None, options: Sequence[str]) -> socket.socket:
        arguments = ["bridge", *([f"--cd={folder}"] if folder else [])]
        link = _Link(self._command(arguments, "-T", *options))
        try:
            greeting = link.greeting()
            if greeting is None:
                raise self._explain(*link.post_mortem())
            if isinstance(greeting, Refused):
                text = say("remote.refused", host=self.name, text=greeting.text)
                raise refusal(text, greeting.exit_status)
            if (greeting.protocol, greeting.version) != (PROTOCOL, __version__):
                versions = {"theirs": greeting.version, "ours": __version__}
                raise Refusal(say("remote.other_version", host=self.name, **versions))
        except BaseException:
            link.abandon()
            raise
        self._cwd = self._cwd or greeting.cwd
        return link

    def _explain(self, status: int, complaint: str) -> Refusal:
        key = {SSH_FAILED: "unreachable", NOT_FOUND: "not_installed"}.get(status, "failed")
        advice = say(f"remote.{key}", host=self.name, version=__version__)
        return (Unreachable if status == SSH_FAILED else Refusal)(f"{advice}\n{complaint}".strip())

    def _redial(self) -> socket.socket:
        """Return at once, so that an interface stays alive. Requests wait in the socket."""
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._serve_when_back, args=(theirs,), daemon=True).start()
        return ours

    def _serve_when_back(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            try:
                if link := self._keep_dialling(client):
                    with link:
                        relay(chunks(client), link, client.sendall)
            except Refusal as failure:
                client.sendall(wire.encode(Refused(str(failure), failure.exit_status)) + b"\n")
            client.shutdown(socket.SHUT_RDWR)

    def _keep_dialling(self, client: socket.socket) -> socket.socket | None:
        """Return a new link, or None if the client has stopped waiting for one."""
        hang_up = select.poll()
        hang_up.register(client, select.POLLHUP)
        deadline, pause = time.monotonic() + RETRY_SECONDS, FIRST_PAUSE_SECONDS
        while True:
            try:
                # The terminal is in use, so ssh may not ask for a password on it.
                return self._dial(None, ["-oBatchMode=yes"])
            except Unreachable as failure:
                if time.monotonic() > deadline or "Permission denied (" in str(failure):
                    raise Refusal(f"{say('remote.gave_up', host=self.name)}\n{failure}") from None
            if hang_up.poll(pause * 1000):
                return None
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)


def login_command(arguments: Sequence[str]) -> str:
    """Return a shell command that runs Byway with the PATH and the keys of a login shell.

    ssh alone reads no profile. While the profile runs, the real input and output are parked on
    descriptors 3 and 4, so that it can neither eat the one nor litter the other.
    """
    byway = shlex.join(["byway", *arguments])
    script = f'cd; PATH="$PATH:$HOME/.local/bin"; exec {byway} 3<&- 4>&-'
    logged_in = f"exec {shlex.join(['sh', '-c', script])} <&3 >&4"
    return shlex.join(["sh", "-c", 'exec "$SHELL" -lc "$0" 3<&0 4>&1 </dev/null >&2', logged_in])


@contextlib.contextmanager
def _starting(command: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(say("remote.no_ssh", command=command[0], error=error.strerror)) from None


class _Link(socket.socket):
    """Our end of an ssh process's input and output. Closing it ends the process."""

    def __init__(self, command: list[str]) -> None:
        ours, theirs = socket.socketpair()
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        # ssh inherits the mask. It must outlive a Ctrl+C, to carry the interrupt that follows.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with _starting(command), ours, theirs:
                end = theirs.fileno()
                self._ssh = subprocess.Popen(
                    command, stdin=end, stdout=end, stderr=self._complaints
                )
                super().__init__(fileno=ours.detach())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def greeting(self) -> Bridged | Refused | None:
        """Read up to the bridge's first line, past whatever a shell's start-up files print."""
        with self.makefile("rb") as lines, contextlib.suppress(ConnectionError):
            for line in lines:  # The bridge then waits for us, so this cannot read too far.
                with contextlib.suppress(wire.Malformed):
                    notice = wire.decode(line[line.rfind(b'{"type"') :], Notice)
                    if isinstance(notice, Bridged | Refused):
                        return notice
        return None

    def post_mortem(self) -> tuple[int, str]:
        status = self._ssh.wait()
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").splitlines()
        return status, "\n".join(lines[-SHOWN_LINES:])

    def abandon(self) -> None:
        self._ssh.terminate()
        self.close()

    def close(self) -> None:
        super().close()
        self._complaints.close()
        try:
            self._ssh.wait(SSH_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._ssh.kill()
            self._ssh.wait()
