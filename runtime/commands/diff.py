"""/diff."""

from byway.runtime.commands.invocation import Invocation
from byway.runtime.i18n import say
from byway.runtime.protocol.replies import Done
from byway.runtime.repository import Repository


def show(call: Invocation) -> Done:
    repository, name = Repository(call.config), call.argument
    if not name:
        diff = repository.uncommitted()
    else:
        diff = (
            repository.against(name) if repository.is_branch(name) else repository.of_commit(name)
        )
    if not diff.text:
        return Done(say("git.no_changes"), warnings=diff.warnings)
    return Done(diff.text, style="diff", warnings=diff.warnings)
