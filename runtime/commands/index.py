"""/index."""

from byway.runtime import git
from byway.runtime.commands.invocation import Invocation
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done, Progressed
from byway.runtime.symbols import build


def run(call: Invocation) -> Done:
    if call.argument:
        raise Misuse(say("symbols.usage"))

    def show(done: int, total: int) -> None:
        call.link.show(Progressed(say("symbols.progress"), done, total))

    built = build.refresh(call.config.cwd, call.config.env, git.find(call.config), show)
    if not built.files:
        return Done(say("symbols.no_sources"))
    symbols, files = (
        say("symbols.symbols", count=built.symbols),
        say("symbols.files", count=built.files),
    )
    return Done(say("symbols.done", symbols=symbols, files=files, read=built.read))
