"""Whether a hazard's own place is seen as clean floor, in the same view and in light as good as it had."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.cameras.light import colourfulness
from edge_app.cameras.views import contrast_of, edges_of, likeness, shift_between, shifted
from edge_app.core.appearance import DARK_PATCH_LEVELS, NOISE_LEVELS, PATCH_SIDE
from edge_app.core.arrays import Array, Box, Image
from edge_app.features.hazard.windows import grown, part_of

SAME_VIEW_LIKENESS = 0.45
"""The cosine of two edge maps from which they show one view. A crowd leaves more, and a turn of a few degrees less."""
MOST_SHIFT = 0.025
"""A share of the frame. A place is followed through a nudge up to this far."""
LEAST_KEPT_SHARE = 0.55
"""Of the view's brightness and contrast when it showed the hazard. With less, a pale one could be invisible."""
LEAST_KEPT_COLOUR = 0.35
"""The same for colour, of which a shopper in a red coat takes much along."""
LEAST_AROUND = 0.1
"""A flood that leaves less of the view than this is compared with the rest."""
SAMPLE = 5
"""Every fifth pixel of a view is enough to measure its light."""
AMPLE_BRIGHTNESS = 90
"""A view with this mean grey level is bright enough, however bright it was before."""
NOTICEABLE_COLOUR = 2
"""Grey levels. A view with less never had colour to lose."""
LOCAL_LIGHT, LOCAL_TINT = 1.25, 1.05
"""The light at one place may differ by these factors from that of the whole view. More is something in the way."""
BURNT_LEVEL, MOST_BURNT_SHARE = 250, 0.25
"""Glare that burns out more than this share of a place hides what lies there."""
AGREEING = 0.1
"""Two pixels agree if they differ by less than this share of their brightness."""
LEAST_CHANGE, LEAST_CHANGED_SHARE = 0.04, 0.02
"""Unless that share of a place differs by this much from how it looked with the hazard, it still has it."""
NOTICEABLE_GRAIN, LEAST_KEPT_GRAIN = 1, 0.3
"""A floor whose neighbouring pixels differ by a grey level has a grain. A lid of the same colour has next to none."""
MOST_LEFT, MOST_LEFT_WITH_FLOOR = 0.35, 0.7
"""The share of the hazard's pattern that may still show, as a damp patch does; and if that takes in the floor's own."""
RIM_SHARE, FLOOR_SHARE = 0.7, 0.9
"""This much of the floor around the place must look as it did, and this much of the place itself like floor."""

RIM = np.pad(np.zeros((PATCH_SIDE - 2,) * 2, bool), 1, constant_values=True).ravel()
"""A patch's outermost pixels, which show the floor around its hazard."""


@dataclass(frozen=True)
class SameView:
    """How a view differs from an earlier one of the same scene."""

    shift: Array
    """In shares of the frame."""
    gain: Array
    """For blue, green and red."""


def _around(view: Image, box: Box) -> Array:
    """A mask of the view without the hazard, whose going is no change of view."""
    around = np.ones(view.shape[:2], bool)
    part_of(around, grown(box, MOST_SHIFT))[:] = False
    return around if around.mean() >= LEAST_AROUND else np.ones_like(around)


def same_view(then: Image, now: Image, box: Box) -> SameView | None:
    """None if the camera has turned or is blocked, or sees less well than it did."""
    around = _around(then, box)
    edges_then, edges_now = (edges_of(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)) * around for view in (then, now))
    shift, _ = shift_between(edges_then, edges_now)
    if abs(shift).max() > MOST_SHIFT or likeness(shifted(edges_then, shift), edges_now) < SAME_VIEW_LIKENESS:
        return None
    if not sees_as_well(then, now, box):
        return None
    return SameView(shift, gain_since(then, now))


def gain_since(then: Image, now: Image) -> Array:
    return np.median(_levels(now)[::SAMPLE] / _levels(then)[::SAMPLE], axis=0)  # type: ignore[no-any-return]


def sees_as_well(then: Image, now: Image, box: Box) -> bool:
    """Whether a view is about as bright, as sharp and as colourful as the one that showed a hazard in `box`."""
    around = _around(then, box)
    greys = [cv2.cvtColor(view, cv2.COLOR_BGR2GRAY) for view in (then, now)]
    bright_then, bright_now = (grey.mean() for grey in greys)
    sharp_then, sharp_now = (abs(contrast_of(grey)[around]).mean() for grey in greys)
    colour_then, colour_now = (colourfulness(view[around][::SAMPLE]) for view in (then, now))
    return bool(
        bright_now >= min(LEAST_KEPT_SHARE * bright_then, AMPLE_BRIGHTNESS)
        and sharp_now >= LEAST_KEPT_SHARE * sharp_then
        and (colour_then < NOTICEABLE_COLOUR or colour_now >= LEAST_KEPT_COLOUR * colour_then)
    )


def _levels(pixels: Array | list[int]) -> Array:
    return np.reshape(pixels, (-1, 3)).astype(np.float32) + NOISE_LEVELS


def _apart(one: Array, other: Array) -> Array:
    """For each pixel, the largest difference in a channel, as a share of the brightness."""
    return abs(one - other).max(-1) / (other.mean() + DARK_PATCH_LEVELS)  # type: ignore[no-any-return]


def _agreeing(patch: Array, other: Array) -> Array:
    """Which pixels lie within the range of their neighbours in the other patch, so that a joint may shift a little."""
    square, neighbours = other.reshape(PATCH_SIDE, PATCH_SIDE, 3), np.ones((3, 3), np.uint8)
    low, high = (spread(square, neighbours).reshape(-1, 3) for spread in (cv2.erode, cv2.dilate))
    return _apart(patch, patch.clip(low, high)) < AGREEING


def floor_before(pictured: Array, soiled: Array) -> list[int] | None:
    """A patch of the floor's picture, in the light of the patch with the hazard. None if it may not show floor."""
    before, wanted = _levels(pictured), _levels(soiled)
    relit = before * np.median(wanted[RIM] / before[RIM], axis=0)
    if np.mean(_agreeing(relit, wanted)[RIM]) >= RIM_SHARE:
        before = relit
    elif unevenness(pictured) > unevenness(soiled):  # a shopper stands in one of them
        return None
    return np.rint(before - NOISE_LEVELS).clip(0, 255).astype(int).ravel().tolist()  # type: ignore[no-any-return]


def unevenness(patch: Array | list[int]) -> float:
    """How much a patch's rim varies, as a share of its brightness. A shopper's leg in it adds much."""
    rim = _levels(patch)[RIM]
    return float(_apart(rim, np.median(rim, axis=0)).mean())


def _as_that_floor(patch: Array, reference: Array, gain: Array | None) -> Array | None:
    """A patch's levels in the light of a reference. None if its rim is another surface, or is burnt out."""
    now = _levels(patch)
    light = np.median(now[RIM], axis=0) / np.median(reference[RIM], axis=0)
    local = np.log(light if gain is None else light / gain)
    if gain is not None and abs(local.mean()) > np.log(LOCAL_LIGHT):
        return None
    if abs(local - local.mean()).max() > np.log(LOCAL_TINT):
        return None
    burnt_now, burnt_before = (np.mean(one.min(1) >= BURNT_LEVEL + NOISE_LEVELS) for one in (now, reference))
    now /= light
    grain_now, grain_before = (np.median(abs(np.diff(one[RIM].mean(1)))) for one in (now, reference))
    too_smooth = grain_before >= NOTICEABLE_GRAIN and grain_now < LEAST_KEPT_GRAIN * grain_before
    return None if too_smooth or burnt_now > burnt_before + MOST_BURNT_SHARE else now


def looks_like_its_floor(patch: Array, hazard: list[int], gain: Array) -> bool:
    """For a place seen from elsewhere: whether it has the colours of the floor that lay around the hazard."""
    soiled = _levels(hazard)
    now = _as_that_floor(patch, soiled, gain)
    return now is not None and _is_like(now, soiled[RIM])


def looks_clean(
    patch: Array, hazard: list[int], floor: list[int] | None, gain: Array | None, model_sees_floor: bool
) -> bool:
    """`hazard` and `floor` are the place's patches with the hazard and before it. `gain` is the view's since then."""
    soiled = _levels(hazard)
    most_left = MOST_LEFT_WITH_FLOOR
    if floor and (now := _as_that_floor(patch, before := _levels(floor), gain)) is not None:
        gone = _has_changed(now, soiled) and _share_left(now, soiled, before) <= MOST_LEFT
        if gone and np.mean(_agreeing(now, before)) >= FLOOR_SHARE:
            return True
        if not gone:  # unless the floor's picture is at fault, the hazard is still there
            most_left = MOST_LEFT
    # The floor that lay there is not known, or has been disturbed. So it must look like the floor around it.
    if not model_sees_floor or (now := _as_that_floor(patch, soiled, gain)) is None:
        return False
    gone = _has_changed(now, soiled) and _share_left(now, soiled, np.median(soiled[RIM], axis=0)) <= most_left
    return bool(gone and np.mean(_agreeing(now, soiled)[RIM]) >= RIM_SHARE and _is_like(now, soiled[RIM]))


def _has_changed(now: Array, soiled: Array) -> bool:
    return bool(np.quantile(_apart(now, soiled), 1 - LEAST_CHANGED_SHARE) >= LEAST_CHANGE)


def _is_like(patch: Array, rim: Array) -> bool:
    """Whether nearly all of a patch has colours that the rim has too."""
    return bool(np.mean(_apart(patch[:, None], rim).min(1) < AGREEING) >= FLOOR_SHARE)


def _share_left(now: Array, soiled: Array, floor: Array) -> float:
    """How much of the difference that the hazard made to the floor is still there."""
    stain = soiled - floor
    return float(((now - floor) * stain).sum() / ((stain * stain).sum() + 1e-6))


def still_shows(patch: Array, mark: list[int], least_share: float) -> bool:
    """Whether this share of the pixels in which a mark stands out from its floor look as they did, in any light."""
    now, then = _levels(patch), _levels(mark)
    if min(colourfulness(now), colourfulness(then)) < NOTICEABLE_COLOUR:
        now, then = (levels.mean(1, keepdims=True) for levels in (now, then))
    # Where a shopper hides part of the rim, the commonest ratio is still the light's.
    ratios = now[RIM] / then[RIM]
    support = (abs(np.log(ratios[:, None] / ratios)).max(-1) < AGREEING).sum(1)
    now /= ratios[support.argmax()]
    standing_out = _apart(then, np.median(then[RIM], axis=0))
    own = standing_out >= np.quantile(standing_out, 0.7)
    return bool(np.mean(_apart(now, then)[own] < 1.5 * AGREEING) >= least_share)
