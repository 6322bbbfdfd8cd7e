"""The parsed command line, and what every command makes of it."""

import argparse
import os
import socket
from importlib import import_module

from byway.frontends.client import Client
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say

SETTING_FLAGS = ("model", "sandbox", "approvals")


class Options(argparse.Namespace):
    """Other attributes are the arguments of the command, as the parser declares them."""

    handler: str
    cd: str | None = None
    host: str | None = None
    link: socket.socket | None = None  # A connection that was opened early, to save time.

    def run(self) -> int:
        module, _, function = self.handler.partition(":")
        status: int = getattr(import_module(f"byway.frontends.{module}"), function)(self)
        return status

    @property
    def cwd(self) -> str:
        try:
            folder = os.path.realpath(os.path.expanduser(self.cd or "."))
        except FileNotFoundError:
            folder = self.cd or "."  # The present folder has been removed.
        if not os.path.isabs(folder) or not os.path.isdir(folder):
            raise Misuse(say("session.no_folder", folder=folder))
        return folder

    def client(self, *, watch: bool = False) -> Client:
        client = Client(self.link, watch=watch)
        given = {name: getattr(self, name, None) for name in SETTING_FLAGS}
        client.flags = {name: value for name, value in given.items() if value}
        return client
