"""How glibc's allocator is to trade memory for time. With another C library these do nothing."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -3, -4, -8
"""From glibc's headers."""
OFF_HEAP_BYTES = 2**20
"""In the daemon, a block of this size is a frame, and goes straight back to the system when it is freed."""
DAEMON_SPARE_BYTES, COMMAND_SPARE_BYTES = 4 * 2**20, 256 * 2**20
"""Free memory that the heap keeps: room for one frame's small copies, or for a few large photos."""


def _set(options: dict[int, int]) -> None:
    if hasattr(_LIBC, "mallopt"):
        for option, value in options.items():
            _LIBC.mallopt(option, value)


def keep_the_heap_small() -> None:
    """By default glibc keeps a heap for each thread, and after a few frames puts them there too, leaving holes."""
    _set({M_ARENA_MAX: 1, M_MMAP_THRESHOLD: OFF_HEAP_BYTES, M_TRIM_THRESHOLD: DAEMON_SPARE_BYTES})


def reuse_large_blocks() -> None:
    """For a command that reads many photos. Getting fresh memory for one takes half as long as decoding it."""
    _set({M_ARENA_MAX: 1, M_MMAP_MAX: 0, M_TRIM_THRESHOLD: COMMAND_SPARE_BYTES})


def return_memory() -> None:
    """After models are replaced. A daemon makes few objects, so Python's own collection could be hours away."""
    gc.collect()
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
