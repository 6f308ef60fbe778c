"""A shelf on a moving camera: packs are followed from frame to frame, so that each facing is reported once."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.arrays import Array
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.core.frames import Frame
from edge_app.core.images import shrink
from edge_app.core.scene import Scene
from edge_app.features.base import Tracker, TrackerSetup
from edge_app.features.shelf.looks import Look
from edge_app.features.shelf.packs import packs_in
from edge_app.features.shelf.passed_packs import PassedPacks
from edge_app.features.shelf.settings import ShelfSettings
from edge_app.features.shelf.task import ShelfTask

LANDMARKS, LANDMARK_SIDE = 1200, 640
"""How many ORB corners are looked for, in a copy of how many pixels. Like packs make most of them ambiguous."""
MATCH_RATIO = 0.85
"""A match counts only if it is this much nearer than the second best, which rules out those on like packs."""
LEAST_MATCHES = 20
"""Fewer can agree on a wrong motion by chance."""
PARALLAX = 0.012
"""A share of the frame: packs at different depths stray this far from one common motion."""
AREA_CHANGE = (0.3, 3)
"""A motion that shrinks or grows the picture by more than this is a false one."""
EDGE = 0.01
"""A pack this near to the frame's side, as a share of it, is cut. It will be, or has been, seen whole."""
SAME_FACING = 0.5
"""A pack that overlaps a counted one by more than this share of either is that one."""
MOST_REMEMBERED = 3000
"""Counted facings: about one side of an aisle."""
LOST_FRAMES, FEW_PACKS = 3, 3
"""A shopper or blur can leave fewer packs than this for this many frames before the camera counts afresh."""


@dataclass(frozen=True)
class Landmarks:
    """The corners of one frame, in its pixels, by which the next is placed against it."""

    points: Array
    descriptors: Array


class MovingShelfTracker(Tracker):
    """Counts each facing the first time that it is wholly in view. What has been reported stays reported."""

    def __init__(self, setup: TrackerSetup[ShelfTask, ShelfSettings]):
        super().__init__(setup)
        self._task = setup.task
        self._orb, self._matcher = cv2.ORB.create(LANDMARKS), cv2.BFMatcher(cv2.NORM_HAMMING)
        self._counted = as_xyxy([])
        """Facings already counted, placed in the last frame that could be followed."""
        self._held: list[Look | None] = []
        """For each of those, its look while a better view of it is wanted."""
        self._passed = PassedPacks(self.camera.name, self.book, setup.task, setup.expert_desk)
        self._landmarks: Landmarks | None = None
        self._lost_frames = 0

    def update(self, scene: Scene) -> None:
        self._passed.second_looks.help_the_catalogue()
        if scene.light:  # in grey or dim light every pack looks like another
            self._passed.no_better_views(scene.frame.clock)
        else:
            self._count(scene)
            self._passed.report(scene.frame.clock)

    def problems(self) -> list[str]:
        return self._passed.second_looks.problems()

    def no_frames(self, clock: float) -> None:
        self._passed.no_better_views(clock)

    def _count(self, scene: Scene) -> None:
        frame, packs = scene.frame, packs_in(scene, self._task)
        landmarks, xyxy = self._landmarks_in(frame), packs.layout.xyxy
        if (motion := self._motion_to(landmarks, frame.size_wh)) is not None:
            self._counted = (self._counted.reshape(-1, 2) @ motion[:, :2].T + motion[:, 2]).reshape(-1, 4)
        elif len(xyxy) < FEW_PACKS and self._lost_frames < LOST_FRAMES:
            self._lost_frames += 1
            return
        else:
            self._counted, self._held = as_xyxy([]), []
        self._landmarks, self._lost_frames = landmarks, 0

        overlap = np.maximum(coverage(xyxy, self._counted), coverage(self._counted, xyxy).T)
        known = overlap.max(1, initial=0) > SAME_FACING
        left, right = xyxy[:, ::2].T / frame.size_wh[0]
        whole = (left > EDGE) & (right < 1 - EDGE)
        again = {int(overlap[index].argmax()): xyxy[index] for index in np.flatnonzero(known & whole)}
        for place, box in again.items():  # fresh boxes replace the carried ones, which drift
            self._counted[place] = box
        self._passed.seen_again(frame, {look: box for place, box in again.items() if (look := self._held[place])})
        new = np.flatnonzero(whole & ~known)
        if looks := packs.looks(new):
            self._passed.add(frame, looks)
        held = self._passed.held
        self._counted = np.vstack([self._counted, xyxy[new]])[-MOST_REMEMBERED:]
        self._held = [look if look in held else None for look in [*self._held, *looks]][-MOST_REMEMBERED:]

    def _landmarks_in(self, frame: Frame) -> Landmarks | None:
        grey = cv2.cvtColor(shrink(frame.image, LANDMARK_SIDE), cv2.COLOR_BGR2GRAY)
        corners, descriptors = self._orb.detectAndCompute(grey, np.full_like(grey, 255))
        if len(corners) < LEAST_MATCHES:
            return None
        points = np.array([corner.pt for corner in corners], np.float32)
        return Landmarks(points * (frame.size_wh[0] / grey.shape[1]), descriptors)

    def _motion_to(self, now: Landmarks | None, size_wh: tuple[int, int]) -> Array | None:
        """The affine map from the last followed frame to this one."""
        if not (now and (before := self._landmarks)):
            return None
        nearest = self._matcher.knnMatch(before.descriptors, now.descriptors, 2)
        matches = [best for best, second in nearest if best.distance < MATCH_RATIO * second.distance]
        if len(matches) < LEAST_MATCHES:
            return None
        source = before.points[[one.queryIdx for one in matches]]
        target = now.points[[one.trainIdx for one in matches]]
        motion, inliers = cv2.estimateAffine2D(source, target, ransacReprojThreshold=max(size_wh) * PARALLAX)
        if motion is None or inliers.sum() < LEAST_MATCHES:
            return None
        least, most = AREA_CHANGE
        return motion if least < np.linalg.det(motion[:, :2]) < most else None
