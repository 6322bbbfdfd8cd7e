"""What /proc says. A process or a thread can end between any two looks."""

import os
from pathlib import Path


def read(pid, name):
    """Return one of a process's files, or nothing if it has gone or is someone else's."""
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def _numbered(folder):
    # Not Path.glob, which raises if an entry goes while it is being examined.
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def read_each_thread(pid, name):
    return [read(pid, f"task/{thread}/{name}") for thread in _numbered(f"/proc/{pid}/task")]


def born(pid):
    """Return when a live process started, which tells it from a later one with the same pid."""
    fields = read(pid, "stat").rpartition(b") ")[2].split()
    return int(fields[19]) if fields and fields[0] not in (b"Z", b"X") else None


def is_alive(pid):
    return born(pid) is not None


def processes_with(text):
    """Return the pids whose command line holds `text`."""
    return [pid for pid in _numbered("/proc") if text.encode() in read(pid, "cmdline")]


def processes_with_variable(name, value):
    wanted = f"{name}={value}".encode()
    return [pid for pid in _numbered("/proc") if wanted in read(pid, "environ").split(b"\0")]
