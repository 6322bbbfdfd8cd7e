"""Landlock: rules that a thread imposes on itself and on all that it starts, with no privilege.

The numbers are from linux/landlock.h. Each version of the interface adds rights.
"""

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator, Mapping

from byway.runtime.sandbox import kernel, seccomp
from byway.runtime.sandbox.places import ancestors

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = PATH_BENEATH = 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
REFER, TRUNCATE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
READ = EXECUTE | READ_FILE
READ_AND_WRITE = (TRUNCATE << 1) - 1
FOR_FILES = READ | WRITE_FILE | TRUNCATE
ABSTRACT_SOCKETS, SIGNALS = 1, 2
WITH_TRUNCATE, WITH_SCOPES, WITH_UNIX = 3, 6, 9

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def version() -> int:
    try:
        return kernel.call("syscall", CREATE_RULESET, 0, 0, ASK_VERSION)
    except OSError:
        return 0


def can_confine() -> bool:
    return version() >= WITH_TRUNCATE and seccomp.is_supported()


def confine(readable: Iterable[str], writable: Iterable[str], hidden: Iterable[str]) -> None:
    """Read all but `hidden`, which `readable` overrides, and write only `writable`."""
    rules = dict.fromkeys((*_all_but({*hidden, "/dev"}), *readable), READ)
    rules |= dict.fromkeys((*writable, *DEVICES), READ_AND_WRITE)
    rules["/"] = READ_DIR
    _restrict(READ_AND_WRITE, ABSTRACT_SOCKETS | SIGNALS, rules)


def close_outside_sockets() -> None:
    """Where the kernel can, allow connections only to Unix sockets made under these rules."""
    if version() >= WITH_UNIX:
        # Any rule about files forbids moves between folders, unless they are allowed again.
        _restrict(RESOLVE_UNIX | REFER, ABSTRACT_SOCKETS, {"/": REFER})
    elif version() >= WITH_SCOPES:
        _restrict(0, ABSTRACT_SOCKETS, {})


def _all_but(hidden: set[str]) -> Iterator[str]:
    """Rules can only allow, so name everything that lies beside the way to a hidden path."""
    way = {folder for path in hidden if os.path.exists(path) for folder in ancestors(path)}
    for folder in way:
        if hidden.isdisjoint((folder, *ancestors(folder))):
            with contextlib.suppress(OSError):
                names = {entry.path for entry in os.scandir(folder) if not entry.is_symlink()}
                yield from names - way - hidden


def _restrict(handled: int, scopes: int, rules: Mapping[str, int]) -> None:
    attributes = struct.pack("=QQQ", handled, 0, scopes if version() >= WITH_SCOPES else 0)
    ruleset = kernel.call("syscall", CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules.items():
        with contextlib.suppress(OSError):  # What cannot be allowed stays forbidden.
            _allow(ruleset, path, rights if os.path.isdir(path) else rights & FOR_FILES)
    kernel.give_up_privileges()
    kernel.call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    place = os.open(path, os.O_PATH)
    try:
        kernel.call(
            "syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, place), 0
        )
    finally:
        os.close(place)
