"""What a moving camera has counted but not yet reported, because the expert is to see the best view of each pack."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import as_box, crop
from edge_app.core.frames import Frame
from edge_app.core.images import resize
from edge_app.features.base import ExpertDesk
from edge_app.features.shelf.events import shelf_details
from edge_app.features.shelf.looks import Look
from edge_app.features.shelf.second_looks import SecondLooks
from edge_app.features.shelf.task import ShelfTask, upright_crop

BETTER = 1.05
"""A view must beat the best so far by this factor, which noise alone does not."""
MOST_FRAMES = 5
"""Packs are held for a better view while each frame brings one, but no longer than this."""
LONGEST_WAIT_S = 60
"""After this, packs are reported with the names that they have: an expert that lags so far will not catch up."""
SHARPNESS_SIDE = 64
"""Pixels. Blur that does not show at this size costs no names."""
EDGE_WORTH = 0.5
"""A view from the frame's side, which shows the pack at an angle, is worth this share of one from straight ahead."""


def view_quality(image: Image, box: Array) -> float:
    """Higher for a larger, sharper and more central view. Only views of one pack can be compared."""
    pack = crop(image, box)
    grey = cv2.cvtColor(resize(pack, (SHARPNESS_SIDE, SHARPNESS_SIDE)), cv2.COLOR_BGR2GRAY)
    sharpness = cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.std() + 1)
    off_centre = abs((box[0] + box[2]) / image.shape[1] - 1)
    return float(np.sqrt(pack.shape[0] * pack.shape[1]) * sharpness * (1 - (1 - EDGE_WORTH) * off_centre**2))


@dataclass
class Sighting:
    """The packs that came wholly into view in one frame. They make one event, with that frame's time and pose."""

    frame: Frame
    looks: list[Look]
    best_quality: dict[Look, float] = field(default_factory=dict)
    """For the packs in doubt."""
    frames_held: int = 0
    improved: bool = True
    asked: bool = False


class PassedPacks:
    """Reports sightings in the order in which they were made, each as soon as its names are final."""

    def __init__(self, camera: str, book: AlertBook, task: ShelfTask, desk: ExpertDesk):
        self._camera, self._book, self._task = camera, book, task
        self.second_looks = SecondLooks(task, desk, self.report)
        self._sightings: list[Sighting] = []
        self._clock = 0.0

    def add(self, frame: Frame, looks: list[Look]) -> None:
        # Only the size of the picture is needed later, and sixty whole ones would fill a Pi.
        sighting = Sighting(replace(frame, image=np.broadcast_to(np.uint8(0), frame.image.shape)), looks)
        if self._task.expert_index:
            for run in self._task.in_doubt(looks, self._task.name(looks)):
                sighting.best_quality |= {look: view_quality(frame.image, np.array(look.box)) for look in run}
        self._sightings.append(sighting)

    def seen_again(self, frame: Frame, boxes: dict[Look, Array]) -> None:
        """`boxes` are where this frame shows packs that were counted before."""
        for sighting in self._sightings:
            sighting.frames_held += 1
            sighting.improved = False
            for look in [] if sighting.asked else sighting.best_quality.keys() & boxes.keys():
                if (quality := view_quality(frame.image, boxes[look])) > sighting.best_quality[look] * BETTER:
                    look.crop = upright_crop(frame.image, as_box(boxes[look]), look.quarter_turns)
                    sighting.best_quality[look], sighting.improved = quality, True

    @property
    def held(self) -> set[Look]:
        """The packs of which a better view is still wanted."""
        return {look for sighting in self._sightings if not sighting.asked for look in sighting.best_quality}

    def report(self, clock: float | None = None) -> None:
        """Ask about the packs whose views have stopped improving, and publish those that need no more."""
        self._clock = self._clock if clock is None else clock
        for sighting in self._sightings:
            holding = sighting.best_quality and sighting.improved and sighting.frames_held < MOST_FRAMES
            if self._task.can_name and not (sighting.asked or holding):
                sighting.asked = True
                if self._task.expert_index:
                    self.second_looks.ask_about(sighting.looks, self._task.name(sighting.looks))
        while self._sightings and self._is_final(self._sightings[0]):
            sighting = self._sightings.pop(0)
            self._book.report("shelf", self._camera, sighting.frame, shelf_details(self._task.name(sighting.looks)))
            self.second_looks.keep_only(look for one in self._sightings for look in one.looks)

    def _is_final(self, sighting: Sighting) -> bool:
        overdue = self._clock - sighting.frame.clock > LONGEST_WAIT_S
        return overdue or (sighting.asked and not self.second_looks.waits_for(sighting.looks))

    def no_better_views(self, clock: float) -> None:
        for sighting in self._sightings:
            sighting.improved = False
        self.report(clock)
