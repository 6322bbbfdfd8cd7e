"""What a person is shown before they approve a call."""

import contextlib
import os

from byway.runtime.config.layers import Config
from byway.runtime.conversation.permissions import arguments_of
from byway.runtime.conversation.values import Call
from byway.runtime.sandbox.places import is_within, real_path
from byway.runtime.sandbox.policy import is_hidden
from byway.runtime.sandbox.probe import probe
from byway.runtime.tools import changes, diffs, dispatch, edit_file, write_file
from byway.runtime.tools.context import ToolError


def describe(call: Call, config: Config) -> str:
    """Return the exact command or diff; for any other call, its arguments."""
    if call.name == "shell":
        return str(arguments_of(call).get("command"))
    if call.name in ("write_file", "edit_file"):
        with contextlib.suppress(ToolError, ValueError):
            arguments = dispatch.parse(call)
            assert isinstance(arguments, write_file.Arguments | edit_file.Arguments)
            return _diff(arguments, config)
    return call.arguments


def _diff(arguments: write_file.Arguments | edit_file.Arguments, config: Config) -> str:
    # The real path is shown, so that a link cannot pass one file off as another.
    path, cwd = real_path(arguments.path, config.cwd, config.env), os.path.realpath(config.cwd)
    name = os.path.relpath(path, cwd) if is_within(path, cwd) else path
    # This runs outside the sandbox, where secrets can be read and /tmp is another folder.
    elsewhere = is_within(name, "/tmp") and _has_private_tmp(config)
    if not elsewhere and not is_hidden(path, config.env):
        with contextlib.suppress(ToolError, OSError):
            return changes.plan(name, changes.current(path, name), arguments.revise).diff
    if isinstance(arguments, edit_file.Arguments):
        return diffs.unified(name, f"{arguments.old}\n", f"{arguments.new}\n")
    return diffs.unified(name, "", arguments.content)


def _has_private_tmp(config: Config) -> bool:
    return config.settings.sandbox != "off" and probe(config).confinement == "bubblewrap"
