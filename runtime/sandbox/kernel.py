"""The Linux system calls that Python has no wrapper for."""

import ctypes
import os
import sys

PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 4, 22, 36, 38
CAPABILITY_VERSION = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    """Call the C library. Bytes are passed as a pointer to a copy."""
    converted = (
        ctypes.c_long(value) if isinstance(value, int) else ctypes.create_string_buffer(value)
        for value in arguments
    )
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def adopt_orphans() -> None:
    """Become the parent of whatever this process's children abandon."""
    if sys.platform == "linux":
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def hide_from_children() -> None:
    """Close this process's memory and descriptors to others of the same user."""
    call("prctl", PR_SET_DUMPABLE, 0, 0, 0, 0)


def give_up_privileges() -> None:
    """Drop this thread's capabilities, and let no program that it runs regain any."""
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", CAPABILITY_VERSION.to_bytes(4, sys.byteorder) + bytes(4), bytes(24))
