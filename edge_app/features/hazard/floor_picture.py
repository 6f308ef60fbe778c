"""A fixed camera's slow picture of its own floor, and what has changed on it and come to rest."""

import cv2
import numpy as np

from edge_app.core.appearance import middle
from edge_app.core.arrays import Array, Box, Image
from edge_app.features.hazard.windows import as_shares, grown, part_of

BLACK_LEVEL, STEPS_AN_E = 12, 80
"""Pixels are kept as logarithms, so that light adds to them. One step is a change of 1.25%."""
_TO_STEPS = np.rint(STEPS_AN_E * np.log1p(np.arange(256) / BLACK_LEVEL)).astype(np.uint8)
_TO_LEVELS = np.rint(BLACK_LEVEL * np.expm1(np.arange(256) / STEPS_AN_E)).clip(0, 255).astype(np.uint8)
ZERO = 128
"""Differences are bytes too, around this value."""
LIGHT_CELL_PX, LIGHT_CELLS = 12, 5
"""A change that fills most of a square of this many cells, an eighth of the frame's width, is put down to the light."""
LEAST_CHANGE, NOISE_FACTOR = 6, 2.5
"""A pixel has changed by this many steps, or by this many times the frame's median difference if that is more."""
EDGE_ALLOWANCE = 0.3
"""A pixel may also differ by this share of the contrast around it, since a mount trembles."""
MOVEMENT_FACTOR = 1.5
"""From one frame to the next, a pixel moves if it differs by this many times the least change."""
REST_FRAMES = 2
"""A change is at rest after this many frames without movement."""
LEAST_AREA_PX = 8
"""In the picture. That is a round spill of under 1% of the frame's width."""
AGREEING_VOTES, KNOWN_VOTES, MOST_VOTES = 2, 3, 120
"""A frame that agrees gives a pixel two votes, and a resting change takes one. A lasting one wins in a minute."""
PUT_OFF_FRAMES = 12
"""A change that the model did not clear is offered again after this many frames, or sooner if it moves."""
FRINGE = 0.15
"""This share of a change's size around it is put off with it."""
STRONG_SHARE = 0.35
"""A change extends over the pixels with this share of its strongest difference. The rest is shadow or reflection."""
PATIENT_FRAMES = 8
"""Changes are offered by their strength times their wait, which counts up to this."""
NEW_SHARE = 0.08
"""A place is new if this share of it is a resting change of known floor."""
DRIFT, SAME_PATTERN = 0.015, 0.75
"""A pattern with this correlation, within this share of the frame, is an old one: a mount sags, and lamps blink."""
KEEP_EVERY_FRAMES = 60
"""Two earlier pictures are kept for that, this far apart."""
FOLLOW_EVERY_FRAMES = 6
"""Unchanged pixels move one step towards the frame this often."""
RELIGHT_STEPS = 3
"""When the whole frame is this much brighter or darker, the whole picture follows at once."""


def _most_of_channels(image: Image) -> Array:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def _above(plane: Array, level: float) -> Array:
    return cv2.threshold(plane, level, 255, cv2.THRESH_BINARY)[1]


def _plus(picture: Array, amount: float | Array) -> Array:
    """One amount, or one for each channel. Bytes stop at 0 and 255."""
    return cv2.add(picture, np.resize(np.asarray(amount, np.float64), 4))


class FloorPicture:
    """Each pixel holds the colour that it has shown most lately, by a running vote. Masks here are 0 or 255."""

    def __init__(self, image: Image):
        self._steps = cv2.LUT(image, _TO_STEPS)
        self.shape: tuple[int, ...] = image.shape[:2]
        self._votes: Array = np.zeros(self.shape, np.uint8)
        self._rest: Array = np.zeros(self.shape, np.uint8)
        self._put_off: Array = np.zeros(self.shape, np.uint8)
        self._allowance = self._edge_allowance()
        self._difference = self._none = np.full_like(image, ZERO)
        self._frames = 0
        self._now = self._steps.copy()
        self._earlier = [self._now]
        self._apart: Array = np.zeros(self.shape, np.uint8)
        self._resting: Array = np.zeros(self.shape, np.uint8)
        self.changed: Array = np.zeros(self.shape, np.uint8)
        """Where the last frame differs from the picture, the light aside."""

    def see(self, image: Image, held: list[Box]) -> None:
        """`held` are places that may show a hazard. The picture keeps the floor that lay there."""
        steps, before = cv2.LUT(image, _TO_STEPS), self._difference
        self._now = steps
        raw = cv2.addWeighted(steps, 1, self._steps, -1, ZERO)
        light = self._light(raw)
        self._difference = cv2.addWeighted(raw, 1, cv2.resize(light, self.shape[::-1]), -1, ZERO)
        self._apart = _most_of_channels(cv2.absdiff(self._difference, self._none))
        least = max(LEAST_CHANGE, NOISE_FACTOR * float(middle(self._apart[::16, ::16].ravel())))
        self.changed = self._resting = _above(cv2.subtract(self._apart, self._allowance), least)
        if cv2.countNonZero(self.changed):
            movement = cv2.subtract(_most_of_channels(cv2.absdiff(self._difference, before)), self._allowance)
            self._resting = cv2.subtract(self.changed, _above(movement, least * MOVEMENT_FACTOR))
        self._rest = cv2.min(_plus(self._rest, 1), self._resting)
        self._put_off = cv2.min(_plus(self._put_off, -1), self._resting)
        free = np.full(self.shape, 255, np.uint8)
        for box in held:
            part_of(free, box)[:] = 0
        self._learn(steps, middle(light[::2, ::2].reshape(-1, 3)) - float(ZERO), free)

    def _light(self, raw: Image) -> Image:
        height, width = self.shape
        half_cell = LIGHT_CELL_PX // 2
        samples = cv2.resize(raw, (max(width // half_cell, 2), max(height // half_cell, 2)))
        return cv2.medianBlur(cv2.resize(samples, None, fx=0.5, fy=0.5), LIGHT_CELLS)

    def _learn(self, steps: Image, exposure: Array, free: Array) -> None:
        self._frames += 1
        if self._frames % KEEP_EVERY_FRAMES == 0:
            self._earlier = [self._earlier[-1], self._steps.copy()]
        agreeing, differing = cv2.subtract(free, self.changed), cv2.min(free, self._resting)
        self._votes = cv2.subtract(
            cv2.min(self._votes + cv2.min(agreeing, AGREEING_VOTES), MOST_VOTES), cv2.min(differing, 1)
        )
        outvoted = cv2.subtract(differing, _above(self._votes, 0))
        if cv2.countNonZero(outvoted):
            cv2.copyTo(cv2.addWeighted(self._steps, 1, self._difference, 1, -ZERO), outvoted, self._steps)
        if abs(exposure).max() >= RELIGHT_STEPS:
            self._steps = _plus(self._steps, exposure)
        elif self._frames % FOLLOW_EVERY_FRAMES == 0:
            nearer = cv2.min(cv2.max(steps, _plus(self._steps, -1)), _plus(self._steps, 1))
            cv2.copyTo(nearer, agreeing, self._steps)
            self._allowance = self._edge_allowance()

    def _edge_allowance(self) -> Array:
        contrast = cv2.morphologyEx(cv2.extractChannel(self._steps, 1), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return cv2.convertScaleAbs(contrast, alpha=EDGE_ALLOWANCE)

    def changes_at_rest(self, watched: Array) -> list[Box]:
        """The likeliest come first. Each stays on offer until it is accepted or put off."""
        resting = cv2.subtract(cv2.min(_above(self._rest, REST_FRAMES - 1), watched), _above(self._put_off, 0))
        if cv2.countNonZero(resting) < LEAST_AREA_PX:
            return []
        outlines = cv2.findContours(cv2.dilate(resting, np.ones((5, 5))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        found = []
        for x, y, wide, tall in map(cv2.boundingRect, outlines):
            place = np.s_[y : y + tall, x : x + wide]
            apart = self._apart[place] & resting[place]
            strong = apart > STRONG_SHARE * apart.max()
            if np.count_nonzero(strong) >= LEAST_AREA_PX:
                left, top, wide, tall = cv2.boundingRect(strong.astype(np.uint8))
                xyxy = np.add((x, y, x, y), (left - 1, top - 1, left + wide + 1, top + tall + 1))
                urgency = apart[strong].mean() * min(self._rest[place][strong].mean(), PATIENT_FRAMES)
                found.append((urgency, as_shares((xyxy / (self.shape[::-1] * 2)).clip(0, 1))))
        return [box for _, box in sorted(found, reverse=True)]

    def accept(self, box: Box) -> None:
        """The place is clean floor as it is now."""
        changed = part_of(self.changed, box)
        steps = part_of(self._steps, box)
        now = cv2.addWeighted(steps, 1, part_of(self._difference, box), 1, -ZERO)
        steps[changed > 0] = now[changed > 0]
        part_of(self._rest, box)[:] = 0

    def put_off(self, box: Box) -> None:
        part_of(self._put_off, box, FRINGE)[:] = PUT_OFF_FRAMES

    def is_new(self, box: Box) -> bool:
        """Whether the place is well known, and now shows something that was neither there nor close by before."""
        known_change = (part_of(self._resting, box) > 0) & (part_of(self._votes, box) >= KNOWN_VOTES)
        if known_change.sum() < max(LEAST_AREA_PX, known_change.size * NEW_SHARE):
            return False
        now, close_by = part_of(self._now, box), grown(box, DRIFT)
        pictures = (self._steps, *self._earlier)
        return all(
            cv2.matchTemplate(part_of(one, close_by), now, cv2.TM_CCOEFF_NORMED).max() < SAME_PATTERN
            for one in pictures
        )

    def has_changed(self, box: Box) -> bool:
        return bool(part_of(self.changed, box).any())

    def image(self) -> Image:
        return cv2.LUT(self._steps, _TO_LEVELS)
