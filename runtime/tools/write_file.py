"""`write_file`: create a file, or replace its text and keep its encoding and line endings."""

from byway.runtime.conversation.signals import Result
from byway.runtime.tools import changes, text
from byway.runtime.tools.changes import Revision
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.wire import Value


class Arguments(Value, frozen=True):
    """The whole of a file."""

    path: str
    content: str

    def revise(self, before: str | None) -> Revision:
        if before is None:
            return Revision(self.content, words("created", path=self.path))
        if "\ufffd" in self.content and text.UNDECODED.search(before):
            raise ToolError("other_encoding", path=self.path)  # It copied what it was shown.
        after = text.with_endings(self.content, before, text.usual_ending(before))
        return Revision(after, words("replaced", path=self.path))


def run(arguments: Arguments, context: Context) -> Result:
    return changes.carry_out(arguments.path, arguments.revise, context, replaces_all=True)
