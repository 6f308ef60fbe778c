"""Guards on the accuracy that `aisled-tools benchmark hazard-*` measures in full."""

import cv2
import numpy as np
import pytest

from edge_app import Analyzer, read_image
from tests.support import brief, data
from tools.benchmarks.conditions import flickering, night_mode, stepping_exposure
from tools.benchmarks.real_spills import FULL_HD, OPEN_FLOOR, Clip, LaidSpill, cut_spills
from tools.training.labels import read_labels

pytestmark = pytest.mark.slow


@pytest.fixture(params=["with the expert", "without"])
def expert_or_not(request):
    if request.param == "with the expert":
        request.getfixturevalue("with_expert")


def test_photos_of_a_corridor_that_no_model_has_seen(expert_or_not):
    analyzer, labels = Analyzer(threads=1), read_labels(data("hazard/robot-corridor"))
    right = sum(bool(analyzer.hazards(read_image(label.image))) == label.hazard for label in labels)
    assert right >= (12 if analyzer.task("hazard").judge else 10)


@pytest.mark.parametrize("name", ["checkouts", "concourse"])
def test_a_clean_shop_opens_nothing_as_the_light_changes(expert_or_not, rig, name):
    clip, floor = Clip(data("hazard/videos-shops") / f"videos/{name}.mp4"), rig("hazard")
    for spoil in (stepping_exposure, flickering, lambda image, _: night_mode(image)):
        assert floor.show(lambda second, spoil=spoil: spoil(clip.frame(round(second * 2)), second), 26) == []


def test_small_real_spills_on_a_real_floor_alert_and_are_cleaned(expert_or_not, rig):
    name, rng = "videos-shops/videos/checkouts.mp4", np.random.default_rng(0)
    clip, floor = Clip(data("hazard") / name, most_frames=9), rig("hazard", config={"alerts": {"clean_after_s": 2}})
    clip.frames = [cv2.resize(frame, FULL_HD) for frame in clip.frames]
    floor.show(clip.empty, 4)
    for spill, share in zip(cut_spills(data("hazard/store-spills"))[3:6], (0.04, 0.02, 0.02), strict=True):
        LaidSpill(clip, OPEN_FLOOR[name], spill, share, rng).lay_on(soiled := clip.empty.copy())
        assert brief(floor.show(soiled, 8) + floor.show(clip.empty, 5)) == ["hazard open", "hazard close cleaned"]
