"""The expert's own thread. It takes jobs from trackers, within a CPU budget, and stands back for hazard frames."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

MOST_WAITING = 300
"""Jobs of one kind: two full bays. Each holds its crop, and an older one is the less likely to matter still."""
BURST_S = 20
"""CPU seconds that can be saved up, so that the first look at a bay goes at full speed."""
NICENESS = 10
"""On a busy core the thread gets a tenth of the time: too little to hold up a frame, yet it never starves."""
WAKE_S = 0.25
"""A thread with no job, or no budget, looks this often whether that has changed or the daemon is stopping."""


class CpuBudget:
    """A token bucket of CPU seconds, which fills at `share` seconds a second."""

    def __init__(self, share: float, clock: Callable[[], float] = time.monotonic):
        self._share, self._clock = share, clock
        self._left_s, self._filled_at = float(BURST_S), clock()

    def spend(self, seconds: float) -> None:
        now = self._clock()
        self._left_s = min(self._left_s + (now - self._filled_at) * self._share, BURST_S) - seconds
        self._filled_at = now

    def allows(self, urgent: bool) -> bool:
        """Urgent work may borrow a whole burst, so that packs never use up what a hazard needs."""
        self.spend(0)
        return self._left_s > (-BURST_S if urgent else 0)


@dataclass(frozen=True)
class Job:
    """Work for the expert's thread, and where its answer goes."""

    work: Callable[[], Any]
    answer: Future[Any]


class ExpertWorker(threading.Thread):
    """Runs one job at a time: the urgent ones first, and each kind in order."""

    def __init__(self, budget: CpuBudget, give_way: Callable[[], object], stopping: threading.Event):
        super().__init__(name="expert", daemon=True)
        self._budget, self._give_way, self._stopping = budget, give_way, stopping
        self._urgent, self._routine = deque[Job](), deque[Job]()
        self._wake = threading.Condition()

    @property
    def waiting(self) -> int:
        with self._wake:
            return sum(not job.answer.cancelled() for job in (*self._urgent, *self._routine))

    def submit(self, work: Callable[[], Any], urgent: bool) -> Future[Any]:
        job, queue = Job(work, Future()), self._urgent if urgent else self._routine
        with self._wake:
            if len(queue) >= MOST_WAITING:
                _make_room(queue)
            queue.append(job)
            self._wake.notify()
        return job.answer

    def step(self, budgeted: bool = False) -> bool:
        """Run the next job. False if none waits or, when `budgeted`, none may run yet."""
        with self._wake:
            queue = self._queue_in_turn(budgeted)
            if queue is None:
                return False
            job = queue.popleft()
        if job.answer.set_running_or_notify_cancel():
            start = time.thread_time()
            try:
                job.answer.set_result(job.work())
            except Exception as error:
                job.answer.set_exception(error)
            self._budget.spend(time.thread_time() - start)
        return True

    def _queue_in_turn(self, budgeted: bool) -> deque[Job] | None:
        for queue in (self._urgent, self._routine):
            if queue and (not budgeted or self._budget.allows(urgent=queue is self._urgent)):
                return queue
        return None

    def run(self) -> None:
        if sys.platform == "linux":  # elsewhere this would slow the whole process, not one thread
            os.nice(NICENESS)
        while not self._stopping.is_set():
            with self._wake:
                has_work = self._wake.wait_for(lambda: self._queue_in_turn(budgeted=True), WAKE_S)
            if has_work:
                self._give_way()
                self.step(budgeted=True)


def _make_room(queue: deque[Job]) -> None:
    """Forget the jobs that were cancelled. If none was, cancel the oldest."""
    wanted = [job for job in queue if not job.answer.cancelled()]
    if len(wanted) == len(queue):
        wanted.pop(0).answer.cancel()
    queue.clear()
    queue.extend(wanted)
