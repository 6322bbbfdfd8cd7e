"""From a call to its tool's module, and from the tool's failures to words for the model."""

import errno
from importlib import import_module

import msgspec

from byway.runtime import shipped
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.signals import Result
from byway.runtime.conversation.values import Call
from byway.runtime.tools.context import Context, ToolError, words


def parse(call: Call) -> msgspec.Struct:
    """Return a call's arguments as its tool's `Arguments`."""
    kind: type[msgspec.Struct] = import_module(f"byway.runtime.tools.{call.name}").Arguments
    try:
        # Models send null for an argument that they mean to leave out, and numbers as strings.
        given = {name: value for name, value in arguments_of(call).items() if value is not None}
        return msgspec.convert(given, kind, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        required = ", ".join(shipped.table("tools")[call.name]["parameters"]["required"])
        raise ToolError("bad_arguments", error=error, required=required) from None


def run(call: Call, context: Context) -> Result:
    try:
        _check_confinement(call, context)
        arguments = parse(call)
        result: Result = import_module(type(arguments).__module__).run(arguments, context)
    except (ToolError, ValueError) as error:  # A NUL in a path or a command is a ValueError.
        return Result(str(error), ok=False)
    except OSError as error:
        path = getattr(arguments, "path", "") or error.filename or call.name
        blocked = context.policy and error.errno in (errno.EROFS, errno.EBUSY)
        name = "blocked_write" if blocked else "os_error"
        return Result(words(name, path=path, error=error.strerror), ok=False)
    return result


def _check_confinement(call: Call, context: Context) -> None:
    """Fail closed, should a thread send a command to an executor that nothing confines."""
    unenforced = context.policy and context.policy.confinement == "none"
    if unenforced and shipped.table("tools")[call.name]["effect"] != "read":
        raise ToolError("not_confined")
