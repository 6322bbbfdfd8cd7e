"""Where a frontend works: a folder, on this machine or on another."""

import os
import socket
from typing import Protocol

from byway.frontends.client import Client
from byway.runtime import rendezvous
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.paths import Env


class Place(Protocol):
    """A daemon, and a folder on its machine."""

    @property
    def cwd(self) -> str: ...

    def connect(self) -> socket.socket: ...

    def client(self, *, watch: bool = False, env: Env | None = None) -> Client: ...


class Here:
    """This machine."""

    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder or "."

    @property
    def cwd(self) -> str:
        try:
            folder = os.path.realpath(os.path.expanduser(self._folder))
        except FileNotFoundError:
            folder = self._folder  # The present folder has been removed.
        if not os.path.isabs(folder) or not os.path.isdir(folder):
            raise Misuse(say("session.no_folder", folder=folder))
        if folder.encode(errors="replace") != os.fsencode(folder):
            raise Misuse(say("session.folder_not_text", folder=folder))
        return folder

    def connect(self) -> socket.socket:
        return rendezvous.connect()

    def client(self, *, watch: bool = False, env: Env | None = None) -> Client:
        return Client(self.connect(), watch=watch, env=env)


def place(host: str | None, folder: str | None) -> Place:
    if host is None:
        return Here(folder)
    from byway.frontends.remote import Host  # A local command never pays for it.

    return Host(host, folder)
