"""The calls into Windows that Python does not wrap. Only Windows imports this file."""

import ctypes
import hashlib
import msvcrt
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import DWORD, HANDLE

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = HANDLE
_kernel.CreateMutexW.restype = HANDLE
_kernel.GetCurrentProcess.restype = HANDLE

# The kinds of access that another program's lock on a file can deny. Replacing a file needs the right to delete it.
READ_ACCESS = 0x80000000
DELETE_ACCESS = 0x00010000

_SHARE_EVERYTHING = 7
_OPEN_EXISTING = 3
_INVALID_HANDLE = HANDLE(-1).value
_SHARING_VIOLATION = 32
_ESCAPE_CODES = 4


class _MemoryStatus(ctypes.Structure):
    """Windows' MEMORYSTATUSEX structure, of which only the physical memory is used."""

    _fields_ = (("size", DWORD), ("load", DWORD), ("physical", ctypes.c_uint64), ("others", ctypes.c_uint64 * 6))


def physical_memory() -> int:
    """Return the bytes of memory that the machine has."""
    status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
    _kernel.GlobalMemoryStatusEx(ctypes.byref(status))
    return status.physical


def allowed_cores() -> int:
    """Return the number of cores that this process may use, or zero if it spans several groups of 64 cores."""
    own, all_cores = ctypes.c_size_t(), ctypes.c_size_t()
    _kernel.GetProcessAffinityMask(HANDLE(_kernel.GetCurrentProcess()), ctypes.byref(own), ctypes.byref(all_cores))
    return own.value.bit_count()


def is_locked(path: str, access: int) -> bool:
    """Return whether a program has the file open and denies this access. Python calls that a lack of permission."""
    handle = _kernel.CreateFileW(path, DWORD(access), _SHARE_EVERYTHING, None, _OPEN_EXISTING, 0, None)
    if handle == _INVALID_HANDLE:
        return ctypes.get_last_error() == _SHARING_VIOLATION
    _kernel.CloseHandle(HANDLE(handle))
    return False


@contextmanager
def lock_folder(folder: str, timeout_seconds: float) -> Iterator[None]:
    """Hold a mutex named after the folder, since Windows cannot lock one. After a timeout, go on without the mutex."""
    digest = hashlib.sha256(os.fsencode(os.path.normcase(folder))).hexdigest()
    mutex = HANDLE(_kernel.CreateMutexW(None, False, f"Global\\dimred-{digest}"))
    try:
        _kernel.WaitForSingleObject(mutex, round(1000 * timeout_seconds))
        yield
    finally:
        _kernel.ReleaseMutex(mutex)
        _kernel.CloseHandle(mutex)


def is_console(descriptor: int) -> bool:
    """Return whether a file descriptor is a console."""
    return bool(_kernel.GetConsoleMode(_handle(descriptor), ctypes.byref(DWORD())))


def enable_escape_codes(descriptor: int) -> bool:
    """Ask a console to obey ANSI escape codes, and return whether it does. An old console cannot."""
    mode = DWORD()
    _kernel.GetConsoleMode(_handle(descriptor), ctypes.byref(mode))
    return bool(_kernel.SetConsoleMode(_handle(descriptor), mode.value | _ESCAPE_CODES))


def cancel_reads(descriptor: int) -> None:
    """Abort any read from a file descriptor in which another thread is waiting."""
    _kernel.CancelIoEx(_handle(descriptor), None)


def _handle(descriptor: int) -> HANDLE:
    """Return the Windows handle of a file descriptor."""
    return HANDLE(msvcrt.get_osfhandle(descriptor))
