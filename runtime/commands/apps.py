"""/apps: signing in to remote MCP servers. The session's MCP host does the OAuth."""

import contextlib
import http.client
import re
import subprocess
import threading

from byway.runtime import paths
from byway.runtime.commands import words
from byway.runtime.commands.invocation import Invocation
from byway.runtime.commands.survey import survey
from byway.runtime.errors import Misuse, Refusal
from byway.runtime.i18n import say
from byway.runtime.mcp import catalogue, servers
from byway.runtime.mcp import messages as m
from byway.runtime.mcp.servers import Server
from byway.runtime.protocol.replies import Choice, Done, Remarked

CALLBACK = re.compile(r"(?:http://)?127\.0\.0\.1:(\d{1,5})(/byway/[\w-]+/callback\?[!-~]+)\Z")
EXCHANGE_SECONDS = 90.0
MAX_PAGE_BYTES = 8_192


def run(call: Invocation) -> Done:
    verb, rest = words.verb_of(call.argument)
    if verb in ("", "list") and not rest:
        return _show(call)
    if verb == "login" and rest:
        return _sign_in(call, _app(call, rest))
    if verb == "logout" and rest:
        question = m.SignOut(_app(call, rest))
        return Done(catalogue.ask(call.link, call.session, question, m.AccessChanged).text)
    if verb == "finish" and rest:
        return _finish(rest)
    raise Misuse(say("app.usage"))


def _apps(call: Invocation) -> dict[str, Server]:
    return {server.name: server for server in servers.enabled(call.config) if server.spec.url}


def _app(call: Invocation, typed: str) -> Server:
    apps = _apps(call)
    server = apps[words.pick(typed, apps, "app.unknown")]
    if server.unset:
        raise Misuse(f"{server.name}: {say('mcp.unset', names=', '.join(server.unset))}")
    return server


def _show(call: Invocation) -> Done:
    if not (apps := _apps(call)):
        return Done(say("app.none"))
    everything = survey(call, call.config)
    reports = [everything[name] for name in apps]
    rows = [(r.name, catalogue.describe(r), say("app.mark") * r.signed_in) for r in reports]
    waiting = [r.name for r in reports if r.state == "needs_sign_in" and call.in_terminal]
    choices = (Choice(say("app.choice", name=name), f"/apps login {name}") for name in waiting)
    return Done(f"{words.columns(rows)}\n\n{say('app.usage')}", choices=tuple(choices))


def _sign_in(call: Invocation, server: Server) -> Done:
    def tell_the_outcome() -> None:
        with contextlib.suppress(Refusal):
            question = m.AwaitSignIn(server.name)
            if text := catalogue.ask(call.link, call.session, question, m.AccessChanged).text:
                call.link.show(Remarked(text))

    question = m.BeginSignIn(server, call.config.settings.locale)
    if not (url := catalogue.ask(call.link, call.session, question, m.SignInBegan).url):
        return Done(say("app.already", name=server.name))
    # The command returns now, so that the person can paste an address while the sign-in waits.
    threading.Thread(target=tell_the_outcome, daemon=True).start()
    threading.Thread(target=_open_browser, args=(url, call.config.env), daemon=True).start()
    return Done(say("app.open", name=server.name, url=url))


def _open_browser(url: str, env: paths.Env) -> None:
    has_screen = env.get("DISPLAY") or env.get("WAYLAND_DISPLAY")
    opener = env.get("BROWSER") or (has_screen and "SSH_CONNECTION" not in env and "xdg-open")
    if opener and url.startswith(("https://", "http://")):
        quiet = subprocess.DEVNULL
        with contextlib.suppress(OSError):  # The address is on the screen too.
            subprocess.run(
                [opener, url],
                env=env,
                cwd="/",
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,
                check=False,
            )


def _finish(pasted: str) -> Done:
    """Make the request that a browser on another machine could not. Any session may do it."""
    match = CALLBACK.match(pasted.strip("\"'<>"))
    if match is None or int(match[1]) > 65_535:
        raise Misuse(say("app.bad_address"))
    link = http.client.HTTPConnection("127.0.0.1", int(match[1]), timeout=EXCHANGE_SECONDS)
    try:
        with contextlib.closing(link):
            link.request("GET", match[2], headers={m.PASTED_HEADER: "1"})
            response = link.getresponse()
            text = response.read(MAX_PAGE_BYTES).decode(errors="replace")
    except (OSError, http.client.HTTPException):
        raise Refusal(say("app.stale")) from None
    if response.status != http.client.OK:
        raise Refusal(text)
    return Done(text)
