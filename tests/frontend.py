"""A frontend that a test steers one request at a time, on the real client."""

import socket
from collections import defaultdict

from byway.frontends.client import Client
from byway.runtime import addresses, paths
from byway.runtime.protocol import requests as req
from byway.runtime.protocol.replies import Attached, DaemonDescribed, Done, Update
from tests.harness import until


def connect(byway):
    """Connect to the scratch user's daemon, starting it if need be."""
    while True:
        link = socket.socket(socket.AF_UNIX)
        try:
            link.connect(f"{paths.sockets_dir(byway.env)}/hub")
        except OSError:
            link.close()
            byway.run("daemon", "start")
        else:
            return link


class Frontend:
    def __init__(self, byway, session="", *, watch=False, after=0):
        self.client = Client(connect=lambda: connect(byway), watch=watch, env=byway.env)
        self.session = session or addresses.new_id()
        self.items, self.statuses = defaultdict(list), {}
        create_in = "" if session else str(byway.project)
        self.warnings = self.client.call(
            req.Attach(self.session, after, create_in), Attached
        ).warnings

    def submit(self, text, thread=""):
        return self.client.call(req.Submit(thread or self.session, text, attended="terminal"), Done)

    def do(self, request):
        return self.client.call(request, Done)

    def open_side(self, arguments=""):
        side = self.submit(f"/side {arguments}").side
        self.client.call(req.Attach(side, 0), Attached)
        return side

    def escape(self, side):
        return self.do(req.Detach(side))

    def catch_up(self):
        while notice := self.client.receive(0):
            if isinstance(notice, Update):
                self.items[notice.thread] += notice.items
                self.statuses[notice.thread] = notice.status or self.statuses.get(notice.thread)

    def status(self, thread=""):
        self.catch_up()
        return self.statuses.get(thread or self.session)

    def wait_for_status(self, condition, thread=""):
        until(lambda: (s := self.status(thread)) and condition(s), lambda: self.status(thread))
        return self.statuses[thread or self.session]

    def events(self, kind=None, thread=""):
        self.catch_up()
        items = self.items[thread or self.session]
        return [item for item in items if "seq" in item and kind in (None, item["type"])]

    def wait_for(self, kind, count=1, thread=""):
        until(lambda: len(self.events(kind, thread)) >= count, f"{count} of {kind}")
        return self.events(kind, thread)[count - 1]

    def streamed(self, thread=""):
        self.catch_up()
        items = self.items[thread or self.session]
        return "".join(item["text"] for item in items if item["type"] == "text_streamed")

    def messages_carried(self):
        return self.client.call(req.DescribeDaemon(), DaemonDescribed).messages

    def round_trip(self):
        """Return once main has handled everything before, and shown what came of it."""
        self.do(req.ClosePager(self.session))
