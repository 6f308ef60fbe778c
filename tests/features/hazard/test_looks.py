"""Small things, the expert's second look, what staff have closed, and who shows in a snapshot."""

from concurrent.futures import Future

import cv2
import numpy as np
import pytest

from edge_app import Analyzer, read_image
from edge_app.core.boxes import crop
from edge_app.features.hazard.judge import Judge
from edge_app.features.hazard.snapshot import surroundings
from edge_app.features.hazard.windows import part_of
from edge_app.render import hazards
from edge_app.render.sample_store import SPILL_BOX
from tests.support import brief
from tools.benchmarks.conditions import turned

SMALL_BOX = (1000, 800, 1044, 826)
QUICK = {"alerts": {"hazard_after_s": 1, "clean_after_s": 1}}


@pytest.fixture(scope="module")
def full_hd(store):
    clean = cv2.resize(store.floor(), (1920, 1080))
    hazards.liquid(crop(soiled := clean.copy(), SMALL_BOX), np.random.default_rng(1), hazards.DRINKS[5])
    return clean, soiled


def holds_the_small_spill(box):
    return 940 < box[0] < 1022 < box[2] < 1100 and 750 < box[1] < 813 < box[3] < 880


@pytest.mark.parametrize("there_at_the_start", [False, True])
def test_a_spill_of_a_fiftieth_of_the_frame_alerts_and_is_cleaned(rig, full_hd, there_at_the_start):
    floor, (clean, soiled) = rig("hazard", config=QUICK), full_hd
    floor.show(clean, 0 if there_at_the_start else 3)
    (opened,) = floor.show(soiled, 6)
    assert holds_the_small_spill(opened["hazards"][0]["box"])
    assert max(read_image(floor.retained[f"alerts/{opened['alert']}/snapshot"]).shape) >= 320
    assert brief(floor.show(clean, 3)) == ["hazard close cleaned"]


def test_a_large_photo_and_a_robot_see_it_too(rig, analyzer, full_hd):
    clean, soiled = full_hd
    assert analyzer.hazards(clean) == []
    assert [holds_the_small_spill(hazard.box) for hazard in analyzer.hazards(soiled)] == [True]
    assert brief(rig("hazard", mount="moving").show(soiled, 1)) == ["hazard open"]


def test_the_expert_confirms_a_spill_and_finds_nothing_on_a_clean_floor(with_expert, rig, store):
    analyzer = Analyzer(threads=1)
    assert analyzer.task("hazard").judge and analyzer.hazards(store.floor()) == []
    assert [hazard.kind for hazard in analyzer.hazards(store.floor(SPILL_BOX))] == ["spill"]
    assert brief(rig("hazard", config=QUICK).show(store.floor(SPILL_BOX), 3)) == ["hazard open"]


@pytest.mark.parametrize("mount", ["fixed", "moving"])
def test_no_alert_opens_on_what_the_expert_clears(with_expert, rig, store, monkeypatch, mount):
    looks = []
    monkeypatch.setattr(Judge, "__call__", lambda _, image: looks.append(image) or np.full((14, 14, 2), -8, "f"))
    assert rig("hazard", config=QUICK, mount=mount).show(store.floor(SPILL_BOX), 6) == []
    assert 1 <= len(looks) <= 3


def test_a_hazard_does_not_wait_long_for_a_busy_expert(with_expert, rig, store, monkeypatch):
    floor = rig("hazard", config=QUICK)
    monkeypatch.setattr(floor.workers.expert, "submit", lambda *_: Future())
    (opened,) = floor.show(store.floor(SPILL_BOX), 13)
    assert opened["at"] > 10


def test_a_dismissed_mark_is_quiet_with_a_shopper_beside_it_or_half_on_it(rig, store):
    floor, soiled = rig("hazard", config=QUICK), store.floor(SPILL_BOX)
    floor.command("dismiss", alert=floor.show(soiled, 3)[0]["alert"])
    floor.show(soiled, 1)
    for across in (0.3, 0.38, 0.6, 0.7):
        assert floor.show(store.with_shopper(soiled, across, 0.88), 4) == []


@pytest.mark.parametrize("command", ["resolve", "dismiss"])
def test_with_no_pose_what_staff_close_stays_closed_on_the_next_pass(rig, store, command):
    robot, soiled = rig("hazard", mount="moving"), store.floor(SPILL_BOX)
    robot.command(command, alert=robot.show(soiled, 1)[0]["alert"])
    events = robot.show(lambda second: turned(soiled, zoom=1 + second / 20), 4) + robot.show(store.floor(), 3)
    if command == "dismiss":
        robot.restart()
    assert [event["state"] for event in events + robot.show(soiled, 2)] == ["close"]
    hazards.liquid(crop(another := store.floor(), SPILL_BOX), np.random.default_rng(5), hazards.DRINKS[1])
    assert brief(robot.show(store.floor(), 3) + robot.show(another, 1)) == ["hazard open"]


@pytest.mark.parametrize("mount", ["fixed", "moving"])
def test_a_snapshot_blurs_a_shopper_and_keeps_the_spill_sharp(rig, store, mount):
    soiled = store.floor(SPILL_BOX)
    image = store.with_shopper(soiled, 0.72, 0.85, 0.35)
    shopper = cv2.erode((cv2.absdiff(image, soiled).max(2) > 0).astype(np.uint8), np.ones((5, 5)))
    pictures = []
    for blur in (True, False):
        floor = rig("hazard", config={"alerts": QUICK["alerts"] | {"blur_people": blur}}, mount=mount)
        (opened,) = floor.show(image, 3)
        pictures.append(read_image(floor.retained[f"alerts/{opened['alert']}/snapshot"]))
    shown = surroundings(np.divide(opened["hazards"][0]["box"], (640, 480) * 2))
    spill = (cv2.absdiff(soiled, store.floor()).max(2) > 0).astype(np.uint8)
    on_shopper, on_spill = (cv2.resize(part_of(mask, shown), pictures[0].shape[1::-1]) > 0 for mask in (shopper, spill))
    blurred, sharp = (abs(cv2.Laplacian(cv2.blur(picture, (3, 3)), cv2.CV_32F)).max(2) for picture in pictures)
    assert on_shopper.sum() > 1000 and blurred[on_shopper].mean() < sharp[on_shopper].mean() / 2
    assert blurred[on_spill].mean() > 0.8 * sharp[on_spill].mean()


def test_the_frame_that_opens_an_alert_waits_for_one_look_at_the_spill_and_one_for_its_picture(rig, store, monkeypatch):
    floor, looks, at_opening = rig("hazard"), [], []
    floor.show(store.floor(), 3)
    task, open_alert = floor.engine.tasks["floor"]["hazard"], floor.book.open
    look = task.map
    monkeypatch.setattr(task, "map", lambda *arguments: looks.append(floor.clock) or look(*arguments))
    monkeypatch.setattr(
        floor.book, "open", lambda *given: at_opening.append(looks.count(floor.clock)) or open_alert(*given)
    )
    assert brief(floor.show(store.floor(SPILL_BOX), 8)) == ["hazard open"]
    assert at_opening == [2]
