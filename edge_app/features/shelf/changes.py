"""What has changed in a fixed camera's view of a shelf, and whether it has come to rest."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.core.appearance import changed_pixels, share_within
from edge_app.core.arrays import Array, Image
from edge_app.core.boxes import sizes_wh
from edge_app.core.frames import Frame

CHANGED = 0.12
"""The share of a box's pixels that must differ from the shelf as it was last read. A nudged pack's edge is less."""
MOVING = 0.08
"""The share of a box's pixels that, if they differ from the frame before, show something moving there."""
NOISE_PIXELS = 12
"""In the small copy of a frame, this many changed pixels are noise; the smallest pack has more."""
FRESH_NOISE_PIXELS = 4
"""The same for changes that have not been inspected yet, which are counted after thinning."""
MOTION_SHARE = 0.002
"""The share of the frame that must differ from the one before for anything to count as moving."""
MOTION_REACH = np.ones((9, 9), np.uint8)
"""Pixels this near to a moving one are not at rest either: the inside of a plain coat does not change as it moves."""
NEW_VIEW_PACKS, NEW_VIEW_PIXELS = 0.6, 0.3
"""The view is a new one when this share of its packs differ or, with no packs known, this share of its pixels."""
JUMP_SHARE = 0.2
"""A new view that also differs this much from the frame before came at once, and is inspected without waiting."""
RECHECK_S = 20
"""A change that an inspection did not settle is inspected again this often."""
PARKED_S = 900
"""What stands unmoved in front of the shelf for this long is taken as part of the scene."""
BLOCKED, BLOCKED_NOISE = 0.3, 0.02
"""The share of the shelving below a box that, when it differs too, means that something stands in front."""
BELOW_HEIGHTS, LEAST_BELOW = 0.3, 0.03
"""How far below a box that shelving is looked at: a share of its height, or at least this share of the frame."""
BOX_SHORTFALL = 0.08
"""The share of its height by which a box may end above its pack's foot, which must not be taken for shelving."""


@dataclass(frozen=True)
class Change:
    """One frame against the shelf as it was last read. Boxes are in shares of the frame."""

    changed: Array
    moving: Array
    new_view: bool
    parked: bool

    def differs(self, xyxy: Array) -> Array:
        return share_within(self.changed, xyxy) > CHANGED

    def in_plain_view(self, xyxy: Array, every_place: Array) -> Array:
        """Whether each box is at rest with nothing in front. A shopper hides the shelving below a pack too."""
        with_feet = every_place + sizes_wh(every_place)[:, 1:] * (0, 0, 0, BOX_SHORTFALL)
        shelving = 1 - _cover(self.changed.shape, with_feet)
        depth = np.maximum(sizes_wh(xyxy)[:, 1] * BELOW_HEIGHTS, LEAST_BELOW)
        below = np.column_stack([xyxy[:, 0], xyxy[:, 3], xyxy[:, 2], xyxy[:, 3] + depth])
        hidden = share_within(self.changed * shelving, below) > BLOCKED * share_within(shelving, below) + BLOCKED_NOISE
        at_rest = share_within(self.moving, xyxy) < MOVING
        return at_rest if self.parked else at_rest & ~hidden


class ChangeDetector:
    """Decides when the shelf is worth the detector's time again."""

    def __init__(self) -> None:
        self._known = self._previous = self._inspected = np.zeros((0, 0, 3), np.uint8)
        """Small copies: the shelf as last read with nothing in front, the last frame, and what was last inspected."""
        self._inspected_at = self._moved_at = 0.0

    def start_from(self, small: Image) -> None:
        self._known, self._previous, self._inspected = small.copy(), small, small

    def changed(self, frame: Frame) -> Array:
        return changed_pixels(frame.small, self._known)

    def worth_inspecting(self, frame: Frame, changed: Array, pack_xyxy: Array) -> Change | None:
        """Call this for every frame."""
        previous, self._previous = self._previous, frame.small
        if np.count_nonzero(changed) <= NOISE_PIXELS:
            return None
        moving = changed_pixels(frame.small, previous)
        if moving.mean() > MOTION_SHARE:
            self._moved_at = frame.clock
        if len(pack_xyxy):
            new_view = (share_within(changed, pack_xyxy) > CHANGED).mean() > NEW_VIEW_PACKS
        else:
            new_view = changed.mean() > NEW_VIEW_PIXELS
        near_motion = cv2.dilate(moving, MOTION_REACH)
        at_rest = changed * (1 - near_motion)
        fresh = cv2.erode(at_rest * changed_pixels(frame.small, self._inspected), np.ones((2, 2), np.uint8))
        unsettled = new_view or np.count_nonzero(at_rest) > NOISE_PIXELS
        overdue = unsettled and frame.clock - self._inspected_at > RECHECK_S
        jumped = new_view and moving.mean() > JUMP_SHARE
        if not (overdue or jumped or np.count_nonzero(fresh) > FRESH_NOISE_PIXELS):
            return None
        self._inspected = np.where(near_motion[..., None], self._inspected, frame.small)
        self._inspected_at = frame.clock
        return Change(changed, moving, bool(new_view), parked=frame.clock - self._moved_at > PARKED_S)

    def settle(self, frame: Frame, change: Change, xyxy: Array) -> None:
        """These boxes have been read again, so that what they show now is the shelf as known."""
        settled = (_cover(change.changed.shape, xyxy, grow=2) > 0) | change.parked
        self._known[settled] = frame.small[settled]


def _cover(shape: tuple[int, ...], share_xyxy: Array, grow: int = 1) -> Array:
    """A mask of the boxes, each grown by some pixels to take in its blurred edge."""
    mask = np.zeros(shape, np.uint8)
    pixels = np.rint(share_xyxy * (shape[::-1] * 2)) + np.array([-1, -1, 1, 1]) * grow
    for x0, y0, x1, y1 in pixels.clip(0).astype(int):
        mask[y0:y1, x0:x1] = 1
    return mask
