"""Returning freed memory to the operating system."""

import ctypes
import platform


def release_free_memory() -> None:
    """glibc keeps freed blocks under 32 MiB in each thread's heap, where they cannot serve a larger array."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
