"""A kernel filter that lets a program start threads but no processes.

RLIMIT_NPROC does not bind root, and with a single process the caps on memory and CPU time are totals.
"""

import errno
import platform
import struct
import sys

# Instructions of classic BPF.
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_BITS = 0x45
_RETURN = 0x06

# What a filter can answer.
_ALLOW = 0x7FFF0000
_FAIL = 0x00050000

# Flags and numbers of system calls.
_CLONE_THREAD = 0x10000
_X32_CALLS = 0x40000000
_IO_URING_SETUP = 425
_CLONE3 = 435

# Audit number, clone, and the refused calls: fork and vfork where they exist; unshare; shmget, semget, msgget and
# memfd_create, which hold memory beyond the cap; add_key, request_key and keyctl, which reach the user's keyring.
_ARCHITECTURES = {
    "x86_64": (0xC000003E, 56, (57, 58, 272, 29, 64, 68, 319, 248, 249, 250)),
    "aarch64": (0xC00000B7, 220, (97, 194, 190, 186, 279, 217, 218, 219)),
}


def process_filter() -> bytes:
    """Assemble the filter as classic BPF, or return no bytes on a system that it does not cover."""
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        return b""
    architecture, clone, refused = _ARCHITECTURES[platform.machine()]
    refuse = (_RETURN, 0, 0, _FAIL | errno.EPERM)
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), refuse]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    # A filter cannot read clone3's flags; on ENOSYS libc falls back to clone.
    steps += [(_IF_EQUAL, 0, 1, _CLONE3), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    for call in (*refused, _IO_URING_SETUP):
        steps += [(_IF_EQUAL, 0, 1, call), refuse]
    steps += [(_IF_EQUAL, 0, 3, clone), (_LOAD, 0, 0, 16), (_IF_BITS, 1, 0, _CLONE_THREAD), refuse]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, _ALLOW)])
