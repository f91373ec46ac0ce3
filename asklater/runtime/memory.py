"""Settings for the garbage collector and the allocator, which keep a long-running service small and quick."""

import ctypes
import gc
import platform

_GLIBC = ctypes.CDLL(None) if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call before threads start. With a heap each, every thread would keep the most that it ever used."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def tune_interpreter() -> None:
    # A batch makes thousands of short-lived objects, and the libraries' own never become garbage.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
