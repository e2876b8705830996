"""The C library's allocator."""

import ctypes
import platform
import sys


def return_freed_memory() -> None:
    """glibc keeps what is freed between blocks that are still in use, unless it is asked to give that back."""
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
