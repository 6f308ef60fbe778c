"""One tracker's way to the expert's thread, and back to its own."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from edge_app.daemon.workers import Work, Workers
from edge_app.features.base import AnyFeature

T = TypeVar("T")


class Desk:
    """The daemon's `ExpertDesk`. `guarded` runs work as the tracker's own, so that a failure is counted against it."""

    def __init__(self, workers: Workers, feature: AnyFeature, guarded: Callable[[Work], object]):
        self._expert, self._home = workers.expert, workers.of(feature)
        self._urgent, self._guarded = feature.urgent, guarded
        self._asked = WeakSet[Future[Any]]()
        self._answered = deque[Work]()
        self._closed = False

    def ask(self, work: Callable[[], T], then: Callable[[T], object] | None = None) -> Future[T]:
        job = self._expert.submit(work, self._urgent)
        self._asked.add(job)
        job.add_done_callback(partial(self._send_home, then))
        return job

    def close(self) -> None:
        """Its tracker has been replaced, so no answer is wanted any more."""
        self._closed = True
        for job in list(self._asked):
            job.cancel()

    def _send_home(self, then: Callable[[T], object] | None, job: Future[T]) -> None:
        if job.cancelled() or not (then or job.exception()):
            return

        def deliver() -> None:
            answer = job.result()  # raises what the work raised
            if then:
                then(answer)

        self._answered.append(deliver)
        # All that have come are delivered in one turn, or a busy worker would take only one answer a frame.
        self._home.offer(f"answers to desk {id(self)}", self._deliver_all)

    def _deliver_all(self) -> None:
        while self._answered and not self._closed:
            self._guarded(self._answered.popleft())
