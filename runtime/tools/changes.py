"""What `write_file` and `edit_file` share: the checks before a write, and the write itself."""

import contextlib
import errno
import os
import stat
import sys
import threading
from collections.abc import Callable

from byway.runtime.conversation.signals import Result
from byway.runtime.tools import diffs, text
from byway.runtime.tools.context import Context, ToolError, words
from byway.runtime.wire import Value

MAX_DIFF = 100_000

_lock = threading.Lock()  # Two threads must not both pass the check, and then both write.


class Revision(Value, frozen=True):
    """A file's new text, and what the model is told once it is written."""

    text: str
    report: str


Revise = Callable[[str | None], Revision]  # From the present text, or None if there is no file.


class Change(Value, frozen=True):
    """A write that has been worked out but not made."""

    data: bytes
    diff: str
    report: str


def current(path: str, name: str) -> bytes | None:
    try:
        with text.open_regular(path, name) as file:
            data = file.read(text.MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    if len(data) > text.MAX_BYTES:
        raise ToolError("too_large", path=name, limit=text.MAX_BYTES)
    return data


def plan(name: str, data: bytes | None, revise: Revise) -> Change:
    if (form := text.form_of(data or b"")) is None:
        raise ToolError("binary", path=name, size=len(data or b""))
    before = None if data is None else form.decode(data)
    revision = revise(before)
    after = revision.text.removeprefix("\ufeff") if form.mark else revision.text
    return Change(form.encode(after), diffs.unified(name, before, after), revision.report)


def carry_out(name: str, revise: Revise, context: Context, *, replaces_all: bool) -> Result:
    path = context.locate(name)
    with _lock:
        data = current(path, name)
        if data is not None:
            _check_seen(path, name, text.fingerprint(data), context, replaces_all)
        change = plan(name, data, revise)
        seen = {path: text.fingerprint(change.data)}
        if change.data == data:
            return Result(words("unchanged", path=name), seen=seen)
        if context.cancelled:
            raise ToolError("cancelled")
        if data is None:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _replace(path, change.data, None)
        else:
            _overwrite(path, name, data, change.data)
        _sign(path, seen[path], context)
    diff = change.diff if len(change.diff) <= MAX_DIFF else f"{change.diff[:MAX_DIFF]}\n…\n"
    return Result(change.report, diff=diff, seen=seen)


def _check_seen(path: str, name: str, present: str, context: Context, replaces_all: bool) -> None:
    """Allow a file that was never read: the model may know it from `cat` or from a mention."""
    if context.seen.get(path, present) != present:
        raise ToolError("stale", path=name)
    if replaces_all and path not in context.seen:
        with contextlib.suppress(OSError):
            writer, _, written = os.readlink(_signature(path, context)).partition(" ")
            if writer != context.owner and written == present:
                raise ToolError("written_by_another", path=name)


def _signature(path: str, context: Context) -> str:
    return os.path.join(context.output_dir, "writers", text.fingerprint(os.fsencode(path)))


def _sign(path: str, written: str, context: Context) -> None:
    """Note who wrote what. It is on disk, as a link's target, so it outlives this executor."""
    link = _signature(path, context)
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(link), 0o700, exist_ok=True)
        if os.path.lexists(link):
            os.unlink(link)
        os.symlink(f"{context.owner} {written}", link)


def _overwrite(path: str, name: str, old: bytes, new: bytes) -> None:
    status = os.stat(path)
    if not status.st_mode & 0o222:
        raise ToolError("read_only_file", path=name)
    # Opened first, because a rename would get round the file's own permissions.
    with open(path, "r+b", buffering=0) as file:
        if status.st_nlink == 1:
            try:
                _replace(path, new, status)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EPERM, errno.EINVAL, errno.EBUSY):
                    raise
            else:
                return
        # A new file would lose the hard links or the owner, or cannot be put in this place.
        try:
            _fill(file.fileno(), new)
        except OSError:
            _fill(file.fileno(), old)
            raise


def _replace(path: str, data: bytes, like: os.stat_result | None) -> None:
    draft = os.path.join(os.path.dirname(path), f".byway-{os.urandom(4).hex()}.tmp")
    file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if like else 0o666)
    try:
        _fill(file, data)
        if like:
            os.fchown(file, like.st_uid, like.st_gid)
            os.fchmod(file, stat.S_IMODE(like.st_mode))
            _copy_attributes(path, file)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    finally:
        os.close(file)


def _fill(file: int, data: bytes) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(file, data[done:], done)
    os.ftruncate(file, done)
    os.fsync(file)


def _copy_attributes(path: str, file: int) -> None:
    """Keep access control lists and the like, as far as this user may."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            for name in os.listxattr(path):
                with contextlib.suppress(OSError):
                    os.setxattr(file, name, os.getxattr(path, name))
