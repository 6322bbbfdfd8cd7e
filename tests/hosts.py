"""Other machines, as far as ssh can tell: each has its own home, daemon and sshd on loopback."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.harness import BYWAY, Byway

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
needs_sshd = pytest.mark.skipif(not SSHD, reason="OpenSSH's sshd is not installed")


class Machine(Byway):
    """Starts a real sshd for each connection, as inetd would, and so can cut the wire."""

    def __init__(self, root, model, keys):
        super().__init__(root, model)
        self.program = self.home / ".local/bin/byway"  # Not on the PATH that sshd gives.
        self.program.parent.mkdir(parents=True)
        self.program.symlink_to(BYWAY)
        (self.home / ".profile").write_text("echo Welcome; export FROM_PROFILE=remote-value\n")
        (self.home / ".zprofile").symlink_to(".profile")
        self.settings = root / "sshd_config"
        self.settings.write_text(
            f"HostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            f"KexAlgorithms curve25519-sha256\nSetEnv HOME={self.home}\n"
        )
        self.is_up, self.attempts = True, 0
        self._wires, self._servers = [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        command = [SSHD, "-i", "-f", self.settings, "-E", self.root / "sshd.log"]
        with contextlib.suppress(OSError):
            while True:
                wire, _ = self._listener.accept()
                self.attempts += 1
                if self.is_up:
                    self._wires.append(wire)
                    self._servers.append(subprocess.Popen(command, stdin=wire, stdout=wire, env={}))
                else:
                    wire.close()

    def cut(self):
        """Drop every connection and refuse new ones, until `is_up` is set again."""
        self.is_up = False
        while self._wires:
            with contextlib.suppress(OSError), self._wires.pop() as wire:
                wire.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for server in self._servers:
            server.wait()
        super().close()


class Hosts:
    """The machines that one user can reach, through an ssh configuration of their own."""

    def __init__(self, user):
        self._user, self._machines = user, []
        self._keys = user.root / "ssh"
        self._keys.mkdir()
        for name in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._keys / name]
            subprocess.run(keygen, check=True)
        (self._keys / "known").write_text(f"test {(self._keys / 'host.pub').read_text()}")
        self._config = self._keys / "config"
        self._config.write_text(
            f"HostName 127.0.0.1\nHostKeyAlias test\nUser {getpass.getuser()}\n"
            f"IdentityFile {self._keys}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {self._keys}/known\n"
        )
        user.env["BYWAY_SSH"] = f"ssh -F {self._config}"  # ssh does not look in $HOME.
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Root's sshd does not start without it.

    def add(self, name):
        machine = Machine(self._user.root / name, self._user.model, self._keys)
        self._machines.append(machine)
        with self._config.open("a") as config:
            config.write(f"Host {name}\nPort {machine.port}\n")
        return machine

    def close(self):
        for machine in self._machines:
            machine.close()
