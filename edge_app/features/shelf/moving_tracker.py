"""A shelf on a moving camera: packs are followed from frame to frame, so that each facing is reported once."""

import cv2
import numpy as np

from edge_app.cameras.view_check import View
from edge_app.core.alerts import AlertBook
from edge_app.core.arrays import Array
from edge_app.core.boxes import as_xyxy, coverage
from edge_app.core.config import Camera
from edge_app.core.frames import Frame
from edge_app.core.images import shrink
from edge_app.features.shelf.events import shelf_details
from edge_app.features.shelf.task import ShelfTask

EDGE = 0.01
LEAST_MATCHES = 20
MOST_REMEMBERED = 3000
LOST_FRAMES = 3
"""A shopper or blur can hide the shelf for this many frames before the camera is taken to be somewhere else."""


class MovingShelfTracker:
    def __init__(self, camera: Camera, book: AlertBook, task: ShelfTask):
        self._name, self._book, self._task = camera.name, book, task
        self._orb, self._matcher = cv2.ORB.create(1200), cv2.BFMatcher(cv2.NORM_HAMMING)
        self._counted = as_xyxy([])
        """Facings already reported, placed in the last frame that could be followed."""
        self._landmarks: tuple[Array, Array] | None = None
        self._lost = 0

    def rename(self) -> None:
        """What has been reported stays reported."""

    def _features(self, frame: Frame) -> tuple[Array, Array] | None:
        grey = cv2.cvtColor(shrink(frame.image, 640), cv2.COLOR_BGR2GRAY)
        points, descriptors = self._orb.detectAndCompute(grey, np.full_like(grey, 255))
        if len(points) < LEAST_MATCHES:
            return None
        return np.array([point.pt for point in points], np.float32) * (frame.size_wh[0] / grey.shape[1]), descriptors

    def _motion(self, features: tuple[Array, Array] | None, size_wh: tuple[int, int]) -> Array | None:
        if not (features and self._landmarks):
            return None
        pairs = self._matcher.knnMatch(self._landmarks[1], features[1], 2)
        good = np.array([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.85 * b.distance]).reshape(-1, 2)
        if len(good) < LEAST_MATCHES:
            return None
        source, target = self._landmarks[0][good[:, 0]], features[0][good[:, 1]]
        motion, inliers = cv2.estimateAffine2D(source, target, ransacReprojThreshold=max(size_wh) * 0.012)
        return (
            motion
            if motion is not None and inliers.sum() >= LEAST_MATCHES and 0.3 < np.linalg.det(motion[:, :2]) < 3
            else None
        )

    def update(self, frame: Frame, view: View) -> None:
        features = self._features(frame)
        motion, layout = self._motion(features, frame.size_wh), self._task.locate(frame.image)
        if motion is not None:
            self._counted = (self._counted.reshape(-1, 2) @ motion[:, :2].T + motion[:, 2]).reshape(-1, 4)
        elif len(layout.xyxy) < 3 and self._lost < LOST_FRAMES:
            self._lost += 1
            return
        else:
            self._counted = as_xyxy([])
        self._landmarks, self._lost = features, 0

        overlap = np.maximum(coverage(layout.xyxy, self._counted), coverage(self._counted, layout.xyxy).T)
        known = overlap.max(1, initial=0) > 0.5
        shares = layout.xyxy / (frame.size_wh * 2)
        # A pack that the frame's side cuts will be, or has been, seen whole.
        whole = (shares[:, 0] > EDGE) & (shares[:, 2] < 1 - EDGE)
        if known.any():  # fresh boxes replace the carried ones, which drift
            self._counted[overlap.argmax(1)[known & whole]] = layout.xyxy[known & whole]
        if (new := whole & ~known).any():
            products = self._task.read(frame.image, layout.xyxy[new], layout.scores[new])
            self._book.report("shelf", self._name, frame, shelf_details(products))
            self._counted = np.vstack([self._counted, layout.xyxy[new]])[-MOST_REMEMBERED:]
