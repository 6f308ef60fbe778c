"""What waits to be published: events in order, and the newest value of each retained topic."""

import threading
from collections import Counter
from collections.abc import Callable
from itertools import islice

from edge_app.core.state import State

SEQ_BLOCK = 1000
"""Sequence numbers are reserved on disk this many at a time, so that none is used twice after a crash."""
MOST_CLEARED = 5000
KINDS = ("routine", "alert")


class Outbox:
    """A topic is under the device's prefix unless it starts with a slash. A cleared one is kept until confirmed."""

    def __init__(self, state: State, max_bytes: float):
        self._state, self._max_bytes, self.lock = state, max_bytes, state.lock
        self._events, self.retained = state.tables["outbox"], state.tables["retained"]
        self._bytes = sum(map(len, self._events.values()))
        self._routine = {key: None for key in self._events if key.endswith("routine")}
        self._seq = self._reserved = int(state.tables["counters"].get("seq", 0))
        self._unsent = dict.fromkeys(self.retained)
        self.dropped = Counter(dict.fromkeys(KINDS, 0))
        self.changed = threading.Event()

    def __len__(self) -> int:
        return len(self._events)

    @property
    def idle(self) -> bool:
        return not (self._events or self._unsent)

    def add(self, topic: str, payload_for: Callable[[int], bytes], of_alert: bool) -> None:
        """`payload_for` gets the event's sequence number."""
        with self.lock:
            self._seq += 1
            if self._seq > self._reserved:
                self._reserved = self._seq + SEQ_BLOCK
                self._state.put("counters", "seq", b"%d" % self._reserved)
                if not of_alert:  # an alert's caller flushes, once the alert is whole
                    self._state.flush()
            key, value = f"{self._seq:016d} {KINDS[of_alert]}", topic.encode() + b"\0" + payload_for(self._seq)
            self._state.put("outbox", key, value)
            self._bytes += len(value)
            if not of_alert:
                self._routine[key] = None
            while self._bytes > self._max_bytes and len(self._events) > 1:
                oldest = next(iter(self._routine or self._events))
                self.dropped[oldest.split()[1]] += 1
                self.delivered(oldest)
        self.changed.set()

    def waiting(self, count: int) -> list[tuple[str, str, bytes]]:
        """The key, topic and payload of the oldest events."""
        with self.lock:
            parts = [(key, value.split(b"\0", 1)) for key, value in islice(self._events.items(), count)]
        return [(key, topic.decode(), payload) for key, (topic, payload) in parts]

    def delivered(self, key: str) -> None:
        with self.lock:
            self._bytes -= len(self._events.get(key, b""))
            self._routine.pop(key, None)
            self._state.delete("outbox", key)

    def retain(self, topic: str, payload: bytes) -> None:
        with self.lock:
            self._state.put("retained", topic, payload)
            self._unsent[topic] = None
            if len(self._unsent) > MOST_CLEARED:  # what is forgotten here is cleared as an orphan after connecting
                for old in [old for old in self._unsent if not self.retained.get(old)][: MOST_CLEARED // 2]:
                    self.confirmed(old, b"")
                    self._unsent.pop(old)
        self.changed.set()

    def resend_retained(self) -> None:
        with self.lock:
            self._unsent = dict.fromkeys(self.retained)

    def take_retained(self, count: int) -> list[tuple[str, bytes]]:
        with self.lock:
            topics = list(islice(self._unsent, max(count, 0)))
            for topic in topics:
                del self._unsent[topic]
            return [(topic, self.retained.get(topic, b"")) for topic in topics]

    def confirmed(self, topic: str, payload: bytes) -> None:
        with self.lock:
            if payload == self.retained.get(topic) == b"":
                self._state.delete("retained", topic)

    def close(self) -> None:
        """After a clean stop the sequence goes on without a hole."""
        with self.lock:
            self._reserved = self._seq
            self._state.put("counters", "seq", b"%d" % self._seq)
