"""Making tool calls through a real daemon, and reading what the model was told."""

import contextlib
import tempfile
from pathlib import Path

from benchmarks.scripted_model import Calls, ScriptedModel, Text
from tests.harness import Byway, tool_results

SECRET = "sesame-7431"


def shell(command, **options):
    return ("shell", {"command": command, **options})


def read(path, **options):
    return ("read_file", {"path": str(path), **options})


def write(path, content="written"):
    return ("write_file", {"path": str(path), "content": content})


def edit(path, old, new, **options):
    return ("edit_file", {"path": str(path), "old": old, "new": new, **options})


def search(pattern, **options):
    return ("search", {"pattern": pattern, **{name: str(v) for name, v in options.items()}})


def together(byway, *calls, via=("exec",), **where):
    """Run a turn whose one reply makes all the calls, and return their results."""
    byway.model.steps += [Calls(*calls), Text("done")]
    byway.ok(*via, "go", **where)
    return tool_results(byway.model.requests[-1])[-len(calls) :]


def in_turn(byway, *calls, via=("exec",), **where):
    """Run a turn that makes the calls one after another, and return their results."""
    byway.model.steps += [*map(Calls, calls), Text("done")]
    byway.ok(*via, "go", **where)
    return tool_results(byway.model.requests[-1])[-len(calls) :]


@contextlib.contextmanager
def own_user(parent="/var/tmp"):
    """Like the fixture `byway`, for tests that share one daemon or need it somewhere else."""
    with ScriptedModel(keep_bodies=True) as model:
        user = Byway(Path(tempfile.mkdtemp(prefix="byway-test-", dir=parent)), model)
        try:
            yield user
        finally:
            user.close()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def without_bubblewrap(user):
    """Put a bwrap that fails, as it does where user namespaces are forbidden, on the PATH."""
    script = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    put(user.root / "bin/bwrap", script).chmod(0o755)
    user.env["PATH"] = f"{user.root}/bin:{user.env['PATH']}"
