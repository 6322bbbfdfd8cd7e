"""`byway` and `byway attach`. The prompt is up before the rest of the interface is imported."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from byway.frontends import sessions
from byway.frontends.cli.options import Options
from byway.frontends.client import Client
from byway.frontends.terminal import early, tty
from byway.runtime import addresses, startup
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import DaemonDescribed
from byway.runtime.protocol.requests import Attach, DescribeDaemon

if TYPE_CHECKING:
    from byway.frontends.terminal.app import App


def start(options: Options) -> int:
    with _terminal(options, watching=False) as client:
        if options.latest:
            request = Attach(sessions.continued(client, options.cwd).id, flags=client.flags)
        else:
            request = Attach(addresses.new_id(), create_in=options.cwd, flags=client.flags)
        sent = client.post(request)  # The session starts while the interface is being imported.
        app = _app(options, client, watching=False)
        app.session.begin(request, sent)
        if (prompt := " ".join(options.prompt)).strip():
            app.requests.submit(prompt)
        return app.run()


def attach(options: Options) -> int:
    with _terminal(options, watching=options.watch) as client:
        cwd = options.cwd
        if options.id:
            found = sessions.find(client, cwd, options.id)
            app = _app(options, client, watching=options.watch)
            app.session.join(found.id, cwd if options.cd else "")
            return app.run()
        listed = sessions.listed(client, cwd) or sessions.listed(client, None)
        if not listed:
            raise Misuse(say("session.none_here", folder=cwd))
        app = _app(options, client, watching=options.watch)
        app.session.choose_among(listed, cwd)
        return app.run()


@contextlib.contextmanager
def _terminal(options: Options, *, watching: bool) -> Iterator[Client]:
    if not tty.is_present():
        raise Misuse(say("terminal.needed"))
    try:
        client = options.client(watch=watching)
        if options.host:
            client.call(DescribeDaemon(), DaemonDescribed)  # SSH may want the keyboard first.
        early.begin()
        yield client
    finally:
        early.end()
        tty.release()


def _app(options: Options, client: Client, *, watching: bool) -> "App":
    with startup.without_collecting():
        startup.import_without("asyncio", optional="ssl")  # OpenSSL costs megabytes.
        from byway.frontends.terminal.app import App

        return App(client, lambda: options.client(watch=watching), watching=watching)
