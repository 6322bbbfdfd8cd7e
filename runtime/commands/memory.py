"""/memory."""

from byway.runtime.commands.invocation import Invocation
from byway.runtime.errors import Misuse
from byway.runtime.i18n import say
from byway.runtime.memory import store, update
from byway.runtime.protocol.replies import Done, Progressed


def run(call: Invocation) -> Done:
    match call.argument.lower():
        case "":
            return _show(call.config.cwd)
        case "update":
            return _update(call)
        case "forget":
            if call.in_terminal and not call.request.confirmed:
                return Done(confirm=say("memory.confirm_forget"))
            update.forget(call.config.cwd)
            return Done(say("memory.forgotten"))
    raise Misuse(say("memory.usage"))


def _show(cwd: str) -> Done:
    memory, path = store.read(cwd), store.path(cwd)
    if not memory:
        return Done(say("memory.none", path=path))
    too_long = memory != store.bounded(memory)
    warnings = (say("memory.too_long", limit=store.MAX_CHARACTERS),) if too_long else ()
    return Done(f"{memory}\n\n{say('memory.where', path=path)}", "markdown", warnings)


def _update(call: Invocation) -> Done:
    def progress(done: int, total: int) -> None:
        call.link.show(Progressed(say("memory.updating"), done, total))

    try:
        report = update.run(call.config, call.digest, progress)
    finally:
        progress(1, 1)
    lines = [say("memory.read", count=report.read)] if report.read else []
    outcome = "memory.updated" if report.changed else "memory.unchanged"
    lines.append(say(outcome, path=store.path(call.config.cwd)))
    if report.left:
        lines.append(say("memory.left", count=report.left))
    return Done(" ".join(lines))
