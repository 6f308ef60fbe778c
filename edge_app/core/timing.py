"""Timing a piece of work."""

import statistics
import time
from collections.abc import Callable


def median_ms(work: Callable[[], object], seconds: float = 1, least_runs: int = 3) -> float:
    """After one run that warms the caches, the work is repeated for about `seconds`."""
    work()
    times, end = list[float](), time.perf_counter() + seconds
    while len(times) < least_runs or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
