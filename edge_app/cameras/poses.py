import math
import threading
from collections import deque
from datetime import UTC, datetime

from edge_app.core.payloads import Pose

FRESH_S = 1.0


class Poses:
    """A robot's recent poses. An old pose is worse than none, since it would put a spill in the wrong place."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, Pose]] = deque(maxlen=200)
        self._lock = threading.Lock()

    def add(self, pose: Pose, clock: float) -> None:
        # The pose's own time says how long it was on its way, but only if the two clocks roughly agree.
        delay = (datetime.now(UTC) - pose.time).total_seconds() if pose.time and pose.time.tzinfo else 0
        with self._lock:
            self._recent.append((clock - (delay if 0 < delay < 60 else 0), pose))

    def at(self, clock: float) -> Pose | None:
        with self._lock:
            when, pose = min(self._recent, key=lambda pair: abs(pair[0] - clock), default=(math.inf, None))
        return pose if abs(when - clock) <= FRESH_S else None
