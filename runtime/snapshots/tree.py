"""Reading and replacing files in the workspace from outside the sandbox.

Every path is walked one folder at a time without following links, so nothing that a command
planted can lead a write out of the workspace.
"""

import contextlib
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from typing import IO

from byway.runtime import paths
from byway.runtime.snapshots import records
from byway.runtime.snapshots.records import EXECUTABLE, LINK, NOT_STORED, PLAIN, Version

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def blob_of(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


class Tree:
    """Names are relative to `root`. Every method may raise OSError."""

    def __init__(self, root: str, largest: int) -> None:
        self._root, self._largest = root, largest

    @contextlib.contextmanager
    def _parent(self, name: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, leaf = name.split("/")
        parent = os.open(self._root, FOLDER)
        try:
            for folder in folders:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=parent)
                outer, parent = parent, os.open(folder, FOLDER, dir_fd=parent)
                os.close(outer)
            yield parent, leaf
        finally:
            os.close(parent)

    def version(self, name: str) -> Version | None:
        """Return what is there now. A folder counts as nothing, as it does for git."""
        if self.obstacle(name):
            return None
        with contextlib.suppress(FileNotFoundError), self._parent(name) as (parent, leaf):
            status = os.lstat(leaf, dir_fd=parent)
            if stat.S_ISLNK(status.st_mode):
                return Version(LINK, blob_of(os.readlink(os.fsencode(leaf), dir_fd=parent)))
            if stat.S_ISREG(status.st_mode) and status.st_size <= self._largest:
                with contextlib.suppress(PermissionError), _open(parent, leaf) as file:
                    mode = EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
                    return Version(mode, blob_of(file.read(self._largest)))
            if not stat.S_ISDIR(status.st_mode):
                return Version(NOT_STORED, records.stamp(status))
        return None

    def obstacle(self, name: str) -> str:
        """Return the file or link that stands where `name` needs a folder, if one does."""
        for folder in reversed(records.parents(name)):
            with contextlib.suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(os.path.join(self._root, folder)).st_mode):
                    return folder
        return ""

    def copy_out(self, name: str, folder: str) -> None:
        target = os.path.join(folder, name)
        paths.make_private(os.path.dirname(target))
        with contextlib.suppress(FileNotFoundError):
            os.unlink(target)
        with self._parent(name) as (parent, leaf):
            mode = os.lstat(leaf, dir_fd=parent).st_mode
            if stat.S_ISLNK(mode):
                os.symlink(os.readlink(leaf, dir_fd=parent), target)
            elif stat.S_ISREG(mode):
                with _open(parent, leaf) as source, open(target, "xb") as copy:
                    shutil.copyfileobj(source, copy)
                    os.fchmod(copy.fileno(), mode & 0o777)

    def remove(self, name: str, *, up_to: str) -> None:
        """Remove a file, and the folders below `up_to` that this leaves empty."""
        with self._parent(name) as (parent, leaf):
            os.unlink(leaf, dir_fd=parent)
        with contextlib.suppress(OSError):
            for folder in records.parents(name):
                if os.path.join(self._root, folder) == up_to:
                    break
                with self._parent(folder) as (parent, leaf):
                    os.rmdir(leaf, dir_fd=parent)

    def write(self, name: str, content: bytes, mode: int, permissions: int) -> None:
        """Put a file in place in one step."""
        draft = f".byway-{os.urandom(6).hex()}"
        with self._parent(name, create=True) as (parent, leaf):
            present = 0
            with contextlib.suppress(FileNotFoundError):
                present = os.lstat(leaf, dir_fd=parent).st_mode
            if stat.S_ISDIR(present):
                os.rmdir(leaf, dir_fd=parent)
            try:
                if mode == LINK:
                    os.symlink(content, draft, dir_fd=parent)
                else:
                    _create(parent, draft, content, mode, permissions or _alike(present, mode))
                os.replace(draft, leaf, src_dir_fd=parent, dst_dir_fd=parent)
            except OSError:
                with contextlib.suppress(OSError):
                    os.unlink(draft, dir_fd=parent)
                raise


def _alike(present: int, mode: int) -> int:
    """Keep the permissions of the file that is there, unless the turn turned `x` on or off."""
    same = stat.S_ISREG(present) and not (present ^ mode) & stat.S_IXUSR
    return present & 0o777 if same else 0


def _create(parent: int, name: str, content: bytes, mode: int, permissions: int) -> None:
    usual = 0o777 if mode == EXECUTABLE else 0o666
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open(name, flags, permissions or usual, dir_fd=parent), "wb") as file:
        file.write(content)
        if permissions:
            os.fchmod(file.fileno(), permissions & 0o777)


def _open(parent: int, leaf: str) -> IO[bytes]:
    return open(os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent), "rb")
