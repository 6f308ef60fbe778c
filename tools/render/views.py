"""Random camera views of a picture, with its boxes carried along."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.core.arrays import Array, Image
from edge_app.core.images import resize
from edge_app.render.paint import log_uniform

OCTAGON = np.array([(0, 0.2), (0, 0.8), (1, 0.2), (1, 0.8), (0.2, 0), (0.8, 0), (0.2, 1), (0.8, 1)])


def random_view(
    rng: Generator,
    image: Image,
    size_wh: tuple[int, int],
    scale: float,
    stretch: float = 1.4,
    tilt: float = 1,
    mirror: bool = True,
) -> Array:
    """A homography that shows a random part of `image` at about `scale`."""
    aspect = log_uniform(rng, 1 / stretch, stretch) ** 0.5
    scale_xy = np.array([scale * aspect, scale / aspect])
    source_wh = np.array(image.shape[1::-1])
    centre = source_wh / 2 + rng.uniform(-0.5, 0.5, 2) * abs(source_wh - size_wh / scale_xy)
    angle = rng.normal(0, 0.035 * tilt)
    lens = np.array([
        [np.cos(angle), -np.sin(angle), 0],
        [np.sin(angle) + rng.normal(0, 0.05 * tilt), np.cos(angle), 0],
        [*np.clip(rng.normal(0, 0.13 * tilt, 2), -0.4, 0.4) / size_wh, 1],
    ])  # fmt: skip
    zoom = np.diag([scale_xy[0] * rng.choice([-1 if mirror else 1, 1]), scale_xy[1], 1])
    view: Array = shift(*np.divide(size_wh, 2)) @ lens @ zoom @ shift(*-centre)
    return view


def shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def warp(image: Image, view: Array, size_wh: tuple[int, int], under: Image | None = None) -> Image:
    """Where the view runs off the picture, `under` shows; with none, the picture is mirrored."""
    height, width = image.shape[:2]
    corners = warp_boxes(np.array([[width / 2, height / 2, width / 2 + 1, height / 2 + 1]]), view)[0]
    while 0 < (corners[2:] - corners[:2]).max() < 0.6 and min(width, height) > 16:
        image, view, corners = resize(image, (width // 2, height // 2)), view @ np.diag([2, 2, 1]), corners * 2
        height, width = image.shape[:2]
    if under is None:
        return cv2.warpPerspective(image, view, size_wh, borderMode=cv2.BORDER_REFLECT)
    return cv2.warpPerspective(image, view, size_wh, under.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def warp_boxes(xyxy: Array, view: Array) -> Array:
    """Bounds of each box with its corners cut off, as most packs' are: whole corners loosen every box that turns."""
    if not len(xyxy):
        return xyxy
    points = xyxy[:, None, :2] + OCTAGON * (xyxy[:, None, 2:] - xyxy[:, None, :2])
    moved = cv2.perspectiveTransform(points.reshape(-1, 1, 2).astype(np.float32), view).reshape(-1, 8, 2)
    return np.hstack([moved.min(1), moved.max(1)])
