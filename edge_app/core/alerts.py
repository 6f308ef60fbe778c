"""Turning what trackers decide into events, retained alerts and durable state."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError
from edge_app.core.frames import Frame
from edge_app.core.images import encode, shrink
from edge_app.core.outbox import Outbox
from edge_app.core.payloads import CloseReason, Details, Event, EventType
from edge_app.core.state import State

SNAPSHOT_SIDE = 480
MOST_OPEN = 100
"""A camera's alerts of one type; trackers open no more than this."""


@dataclass
class AlertBook:
    """The device's alerts. Every change is on disk, whole, before anything of it is published."""

    store: str
    device: str
    state: State
    outbox: Outbox
    clock_synced: Callable[[], bool]
    snapshots: bool = True

    def alerts(self) -> list[Event]:
        with self.state.lock:
            return [self.get(alert) for alert in self.state.tables["alerts"]]

    def get(self, alert: str) -> Event:
        with self.state.lock:
            if alert not in self.state.tables["alerts"]:
                raise AisledError(f"no alert {alert!r} is open; it may have closed already")
            return Event.model_validate_json(self.outbox.retained[f"alerts/{alert}"])

    def report(
        self,
        kind: EventType,
        camera: str,
        frame: Frame | None,
        details: Details,
        whole_shelf: bool = False,
        **alert: Any,
    ) -> None:
        """The newest event of a `whole_shelf` is retained too, for a dashboard that starts late."""

        def payload(seq: int) -> bytes:
            event = Event(
                **dict(details) | ({"size": frame.size_wh} if frame else {}) | alert,
                id=uuid.uuid4().hex,
                seq=seq,
                type=kind,
                store=self.store,
                device=self.device,
                camera=camera,
                time=frame.time if frame else datetime.now(UTC),
                clock_synced=self.clock_synced(),
                pose=frame.pose if frame else self.get(alert["alert"]).pose if alert.get("state") != "open" else None,
            )
            encoded = event.encode()
            if event.alert:
                self.outbox.retain(f"alerts/{event.alert}", b"" if event.state == "close" else encoded)
            elif whole_shelf:
                self.outbox.retain(f"shelves/{camera}", encoded)
            return encoded

        self.outbox.add(f"events/{camera}/{kind}", payload, of_alert=bool(alert))

    def open(
        self, kind: EventType, camera: str, frame: Frame | None, details: Details,
        picture: Image | None = None, memory: Any = None,
    ) -> str:  # fmt: skip
        """`memory` is whatever the tracker needs, as JSON, to take the alert up again after a restart."""
        alert = uuid.uuid4().hex[:16]
        with self.state.lock:
            self._keep(alert, picture, memory or {})
            opened = frame.time if frame else datetime.now(UTC)
            self.report(kind, camera, frame, details, alert=alert, state="open", opened=opened)
            self.state.flush()
        return alert

    def update(
        self, alert: str, frame: Frame | None = None, picture: Image | None = None, memory: Any = None, **changes: Any
    ) -> None:
        with self.state.lock:
            if not self.is_open(alert):
                return
            self._keep(alert, picture, memory)
            self._follow(alert, frame, state="update", **changes)
            self.state.flush()

    def close(self, alert: str, reason: CloseReason, frame: Frame | None = None) -> None:
        """Staff may have closed it a moment ago, from another thread; then this, like `update`, does nothing."""
        with self.state.lock:
            if not self.is_open(alert):
                return
            self._follow(alert, frame, state="close", reason=reason)
            self.state.delete("alerts", alert)
            if self.outbox.retained.get(topic := f"alerts/{alert}/snapshot"):
                self.outbox.retain(topic, b"")
            self.state.flush()

    def is_open(self, alert: str | None) -> bool:
        return alert in self.state.tables["alerts"]

    def resume(self, kind: EventType, camera: str) -> dict[str, Any]:
        """The memory of each of a camera's open alerts of one type."""
        with self.state.lock:
            mine = [str(event.alert) for event in self.alerts() if (event.type, event.camera) == (kind, camera)]
            return {alert: json.loads(self.state.tables["alerts"][alert]) for alert in mine}

    def _keep(self, alert: str, picture: Image | None, memory: Any) -> None:
        if memory is not None:
            self.state.put("alerts", alert, json.dumps(memory).encode())
        if picture is not None and self.snapshots:
            self.outbox.retain(f"alerts/{alert}/snapshot", encode(shrink(picture, SNAPSHOT_SIDE)))

    def _follow(self, alert: str, frame: Frame | None, **changes: Any) -> None:
        last = self.get(alert)
        details = Details(**{name: getattr(last, name) for name in Details.model_fields})
        kept: dict[str, Any] = {"alert": alert, "opened": last.opened, "acknowledged": last.acknowledged}
        self.report(last.type, last.camera, frame, details, **kept | changes)
