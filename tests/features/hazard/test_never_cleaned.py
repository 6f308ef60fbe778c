"""An alert closes as `cleaned` only when the spill has gone, whatever befalls the camera meanwhile."""

import cv2
import numpy as np
import pytest

from edge_app.core.boxes import crop
from edge_app.core.payloads import Pose
from edge_app.render import hazards
from edge_app.render.paint import colour, filled, noise, pick, shade
from edge_app.render.sample_store import FLOOR_WH
from tests.support import brief
from tools.benchmarks.conditions import dimmed, flickering, night_mode, turned

# Pink and pale green are about as bright as the floor, so they all but vanish in grey.
TINTS = (*hazards.DRINKS, (170, 130, 215), (120, 190, 130))
QUICK = {"alerts": {"hazard_after_s": 1, "clean_after_s": 1, "moved_after_s": 3}}


def spilt(store, rng):
    wide = int(rng.integers(40, 170))
    x, y = int(rng.integers(220, 440 - wide)), int(rng.integers(290, 370))
    box, image = (x, y, x + wide, y + wide * 6 // 10), store.floor()
    hazards.liquid(crop(image, box), rng, pick(rng, TINTS))
    return image, box


def blocked(image, box, thing, margin):
    image = image.copy()
    place = crop(image, box, margin)
    place[:] = cv2.resize(thing, place.shape[1::-1])
    return image


def mishap(store, rng, box, knocks):
    """Something that changes the picture and leaves the spill where it is."""
    shift, gain, margin = rng.normal(0, pick(rng, [0.01, 0.05, 0.3]), 2), rng.uniform(0.1, 0.6), rng.uniform(0.05, 1)
    degrees, zoom, tint = rng.normal(0, pick(rng, [2, 10, 90])), rng.uniform(0.7, 1.6), colour(rng, (0, 120))
    light = 1 + 0.3 * noise(rng, (32, 24), (4, 3))
    middle, feet = (box[0] + box[2]) / 2 / FLOOR_WH[0], box[3] / FLOOR_WH[1] + 0.15
    turns = [
        lambda image, _: turned(image, shift=shift),
        lambda image, _: turned(image, degrees),
        lambda image, _: turned(image, zoom=zoom, shift=shift),
        lambda image, _: cv2.flip(store.floor(), 1),  # swung round to the next aisle
    ]
    return pick(rng, turns * knocks + [
        lambda image, _: night_mode(image),
        lambda image, _: dimmed(image, gain),
        lambda image, _: dimmed(image, 1 / gain),
        lambda image, _: shade(image, light),
        lambda image, _: cv2.addWeighted(image, gain, image, 0, 190 * (1 - gain)),  # a misted lens
        lambda image, _: cv2.blur(image, (int(10 / gain),) * 2),
        lambda image, _: blocked(image, box, store.shelf(), margin),
        lambda image, _: blocked(image, box, filled((8, 8), tint), margin),
        lambda image, _: blocked(image, box, filled((8, 8), (255, 255, 255)), margin),  # sun on the floor
        lambda image, _: store.with_shopper(image, middle, feet, 1),
        flickering,
    ])  # fmt: skip


def never_cleaned(rig, store, seed, spells):
    rng = np.random.default_rng(seed)
    soiled, box = spilt(store, rng)
    pose = Pose(x=1, y=1, yaw=0) if seed % 4 == 3 else None
    floor = rig("hazard", config=QUICK, rate=2, mount="moving" if pose else "fixed")
    floor.show(store.floor(), pick(rng, [0, 4, 4]), pose)
    alerts = [event["alert"] for event in floor.show(soiled, 6, pose) if event.get("state") == "open"]
    for _ in range(spells):
        # A robot cannot know that its camera has been turned on its mount.
        first, second = (mishap(store, rng, box, knocks=not pose) for _ in range(2))
        both = rng.random() < 0.25
        if rng.random() < 0.2:
            floor.restart()
        if not pose and rng.random() < 0.15:
            floor.command("accept_view", camera="floor")
        floor.clock += 11 if pose else pick(rng, [0, 0, 30, 7200])
        events = floor.show(
            lambda at, a=first, b=second, both=both: b(a(soiled, at), at) if both else a(soiled, at), 5, pose
        )
        assert not [event for event in events if event.get("reason") == "cleaned" and event["alert"] in alerts]
    return floor, alerts, pose


@pytest.mark.parametrize("seed", [0, 3, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_a_spill_that_lies_there_is_never_cleaned(rig, store, seed):
    floor, alerts, pose = never_cleaned(rig, store, seed, spells=6)
    assert len(alerts) == 1
    floor.command("accept_view", camera="floor")
    floor.clock += 11
    assert alerts[0] in [
        event["alert"] for event in floor.show(store.floor(), 8, pose) if event.get("reason") == "cleaned"
    ]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4, 64))
def test_nor_in_many_more_runs(rig, store, seed):
    never_cleaned(rig, store, seed, spells=12)


@pytest.mark.parametrize("spoil", [night_mode, dimmed, lambda image: turned(image, shift=(0.3, 0))])
def test_a_floor_that_is_cleaned_unseen_closes_only_once_it_is_seen(rig, store, spoil):
    floor = rig("hazard", config=QUICK)
    assert brief(floor.show(spilt(store, np.random.default_rng(0))[0], 4)) == ["hazard open"]
    assert "hazard close cleaned" not in brief(floor.show(spoil(store.floor()), 6))
    assert "hazard close cleaned" in brief(floor.show(store.floor(), 6))
