"""A system call filter for what Landlock leaves open: sockets, and files' modes and owners."""

import ctypes
import errno
import os
import socket
import struct

from byway.runtime.sandbox import kernel
from byway.runtime.wire import Value

LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16  # Offsets in the kernel's seccomp_data.
ALLOW, DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
X32_CALLS = 0x40000000
FILTER_MODE = 2
# io_uring_setup, which can open sockets; fchmodat2, setxattrat and removexattrat.
DENIED_EVERYWHERE = (425, 452, 463, 466)

Instruction = tuple[int, int, int, int]  # The code, where to jump if true and if false, a value.


class Machine(Value, frozen=True):
    """System call numbers. `denied` are the chmod, chown, setxattr and removexattr families."""

    architecture: int
    socket: int
    denied: tuple[int, ...]


MACHINES = {
    "x86_64": Machine(0xC000003E, 41, (90, 91, 268, 92, 93, 94, 260, 188, 189, 190, 197, 198, 199)),
    "aarch64": Machine(0xC00000B7, 198, (52, 53, 54, 55, 5, 6, 7, 14, 15, 16)),
}


def is_supported() -> bool:
    return os.uname().machine in MACHINES


def restrict(*, network: bool) -> None:
    """Filter this thread and all that it starts. Its privileges must have been given up."""
    instructions = _program(MACHINES[os.uname().machine], network)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    kernel.call("prctl", kernel.PR_SET_SECCOMP, FILTER_MODE, program, 0, 0)


def _program(machine: Machine, network: bool) -> list[Instruction]:
    allow, deny = (RETURN, 0, 0, ALLOW), (RETURN, 0, 0, DENY)
    program = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, machine.architecture), deny]
    program += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), deny]
    for number in (*machine.denied, *DENIED_EVERYWHERE):
        program += [(IF_EQUAL, 0, 1, number), deny]
    program += [(IF_EQUAL, 1, 0, machine.socket), allow, (LOAD, 0, 0, FIRST_ARGUMENT)]
    for family in (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK) if network else ():
        program += [(IF_EQUAL, 0, 1, family), allow]
    return [*program, deny]
