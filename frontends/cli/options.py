"""The parsed command line, and what every command makes of it."""

import argparse
from functools import cached_property
from importlib import import_module

from byway.frontends.client import Client
from byway.frontends.place import Place, place

SETTING_FLAGS = ("model", "sandbox", "approvals")
ABOUT_THE_MACHINE = ("daemon", "trust", "doctor")  # With --host, these run there.


class Options(argparse.Namespace):
    """Other attributes are the arguments of the command, as the parser declares them."""

    command: str
    handler: str
    words: list[str]
    cd: str | None = None
    host: str | None = None

    def run(self) -> int:
        if self.host is not None and self.command in ABOUT_THE_MACHINE:
            from byway.frontends.remote import Host

            return Host(self.host).run(_without_host(self.words))
        module, _, function = self.handler.partition(":")
        status: int = getattr(import_module(f"byway.frontends.{module}"), function)(self)
        return status

    @cached_property
    def place(self) -> Place:
        return place(self.host, self.cd)

    @property
    def cwd(self) -> str:
        """The folder to work in. With --host, it is a path on that machine."""
        return self.place.cwd

    @property
    def flags(self) -> dict[str, str]:
        given = {name: getattr(self, name, None) for name in SETTING_FLAGS}
        return {name: value for name, value in given.items() if value}

    def folder_for(self, session: str) -> str:
        """Return `Submit.cwd`. From afar, a session stays in its folder unless --cd moves it."""
        return "" if session and self.host and not self.cd else self.cwd

    def client(self, *, watch: bool = False) -> Client:
        client = self.place.client(watch=watch)
        client.flags = self.flags
        return client


def _without_host(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if "--host" not in (before, word.partition("=")[0])]
