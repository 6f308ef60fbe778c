"""What each command does, and which worker does it."""

import base64
from collections.abc import Callable
from functools import partial
from typing import Any

from edge_app.core.drawing import draw_findings
from edge_app.core.errors import AisledError
from edge_app.core.images import encode, shrink
from edge_app.core.payloads import (
    AlertRequest,
    Areas,
    CameraRequest,
    CloseReason,
    Reply,
    Request,
    TimeRequest,
    ZonesRequest,
)
from edge_app.daemon.pipeline import Pipeline
from edge_app.daemon.watcher import Watcher
from edge_app.daemon.workers import Worker
from edge_app.features import all_features
from edge_app.features.base import Command, CommandContext
from edge_app.features.messages import ALERT_KINDS, FEATURE_OF_ALERT

FRAME_SIDE = 1280
"""Pixels. Enough to draw zones on, in a reply of a few hundred kilobytes."""
Handler = Callable[[Any], Reply | None]
"""One that returns a reply has stored nothing, and may run again."""


class Handlers:
    """Each command runs on the worker that owns what it changes."""

    def __init__(self, pipeline: Pipeline):
        self._pipeline, self._book, workers = pipeline, pipeline.journal.book, pipeline.workers
        self._about_alerts: dict[str, Handler] = {
            "acknowledge": lambda request: self._book.acknowledge(request.alert),
            "resolve": partial(self._close, "resolved"),
            "dismiss": partial(self._close, "dismissed"),
        }
        self._others: dict[str, tuple[Worker, Handler]] = {
            "accept_view": (workers.views, lambda request: self._watcher(request).accept_view()),
            "set_zones": (workers.views, self._set_zones),
            "set_time": (workers.views, self._set_time),
            "frame": (workers.routine, self._frame),
        }
        for feature in all_features():
            for command in feature.commands:
                self._others[command.name] = workers.of(feature), partial(self._run, command)

    def route(self, name: str, request: Request) -> tuple[Worker, Handler]:
        if not isinstance(request, AlertRequest) or name not in self._about_alerts:
            return self._others[name]
        workers = self._pipeline.workers
        feature = FEATURE_OF_ALERT.get(self._book.kind_of(request.alert) or "")
        return workers.of(feature) if feature else workers.views, self._about_alerts[name]

    def _context(self) -> CommandContext:
        pipeline = self._pipeline
        cameras = {name: watcher.camera for name, watcher in pipeline.watchers.items()}
        return CommandContext(cameras, pipeline.journal.state, pipeline.journal.outbox, pipeline.engine.library)

    def _run(self, command: Command[Any], request: Request) -> None:
        command.run(self._context(), request)

    def _watcher(self, request: CameraRequest) -> Watcher:
        return self._pipeline.watchers[self._context().camera(request.camera).name]

    def _close(self, reason: CloseReason, request: AlertRequest) -> None:
        event = self._book.get(request.alert)
        if refusal := ALERT_KINDS[event.type].closes_only_when:
            raise AisledError(refusal)
        runner = self._pipeline.watchers[event.camera].runners[FEATURE_OF_ALERT[event.type].name]
        runner.tracker.close_for_staff(request.alert, reason)

    def _set_zones(self, request: ZonesRequest) -> None:
        self._watcher(request).set_areas(Areas(zones=request.zones, ignore=request.ignore))

    def _set_time(self, request: TimeRequest) -> Reply:
        self._pipeline.journal.clock.hear_from_hub(request.time, request.checked)
        return Reply(id=request.id, ok=True)

    def _frame(self, request: CameraRequest) -> Reply:
        watcher = self._watcher(request)
        if not self._book.snapshots:
            raise AisledError("this device sends no pictures; its config sets snapshots = false")
        status = watcher.status
        if not status.frame:
            raise AisledError(f"{request.camera} gives no frames; see `health` for the cause")
        drawn = image = status.frame.image
        for name, task in self._pipeline.engine.tasks[request.camera].items():
            drawn = draw_findings(drawn, task(image), watcher.runners[name].feature.colour)
        jpeg = encode(shrink(drawn, FRAME_SIDE))
        return Reply(id=request.id, ok=True, image=base64.b64encode(jpeg).decode(), areas=status.areas)
