"""A worker thread that keeps only the newest frame for each job, so that overload drops frames and queues none."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

log = logging.getLogger(__name__)
MOST_CALLS = 200
GIVE_WAY_S = 0.25
"""The longest that slower work stands back before each model call, so that it never starves."""


class Lane(threading.Thread):
    """Trackers are touched only by their lane, so commands that concern them are run here too."""

    def __init__(self, name: str, stopping: threading.Event):
        super().__init__(name=name, daemon=True)
        self._stopping, self._wake = stopping, threading.Condition()
        self._jobs: dict[str, Callable[[], None]] = {}
        self._calls: deque[Callable[[], None]] = deque()
        self.idle = threading.Event()
        self.idle.set()
        self.beat = time.monotonic()
        """When this lane last made progress, or had nothing to do."""
        self.dropped = 0
        self.working = threading.Lock()
        """Whoever holds this has the lane's trackers to itself."""

    def offer(self, key: str, job: Callable[[], None], counted: bool = True) -> None:
        with self._wake:
            self.dropped += counted and key in self._jobs
            self._jobs[key] = job
            self.idle.clear()
            self._wake.notify()

    def call(self, action: Callable[[], None]) -> bool:
        """False when too many wait already."""
        with self._wake:
            if len(self._calls) >= MOST_CALLS:
                return False
            self._calls.append(action)
            self._wake.notify()
            return True

    def step(self) -> bool:
        """Run one command and one frame, so that a flood of either cannot shut out the other. False if none waited."""
        with self._wake:
            work = [self._calls.popleft()] if self._calls else []
            if self._jobs:
                work.append(self._jobs.pop(next(iter(self._jobs))))
        for action in work:
            try:
                with self.working:
                    action()
            except Exception:
                log.exception("the %s lane failed at a job", self.name)
        with self._wake:
            if not self._jobs:
                self.idle.set()
        return bool(work)

    def run(self) -> None:
        with suppress(SystemExit):
            while not self._stopping.is_set():
                self.beat = time.monotonic()
                if not self.step():
                    with self._wake:
                        self._wake.wait_for(lambda: self._jobs or self._calls, 0.25)


class Lanes:
    """Hazards have a lane of their own, and all other work stands back for it between two model calls."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.urgent, self.routine = Lane("hazard", self.stopping), Lane("shelf", self.stopping)

    def __iter__(self) -> Iterator[Lane]:
        return iter((self.urgent, self.routine))

    def of(self, task: str) -> Lane:
        return self.urgent if task == "hazard" else self.routine

    def give_way(self) -> None:
        self.routine.beat = time.monotonic()
        if self.stopping.is_set():
            raise SystemExit  # ends the lane's scan, and nothing else
        if not self.urgent.idle.is_set():
            self.urgent.idle.wait(GIVE_WAY_S)
