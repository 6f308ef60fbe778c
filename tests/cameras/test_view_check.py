"""What keeps a camera from seeing, and what the daemon then says and leaves alone."""

import cv2
import numpy as np
import pytest

from edge_app import AisledError
from edge_app.cameras.areas import DRAWN_AREAS
from edge_app.core.images import read_image
from edge_app.core.payloads import Areas, Zone
from edge_app.render.paint import filled, noise, shade
from edge_app.render.sample_store import SPILL_BOX
from tests.support import Running, Scene, brief, patched, write_config
from tools.benchmarks.conditions import dimmed, flickering, night_mode, turned

FLAT_ZONES = [
    [[0.2, 0.2], [0.5, 0.5], [0.8, 0.8]],
    [[0.5, 0.5]] * 4,
    [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.9, 0.1]],
]


@pytest.mark.parametrize("grain", [0, 8])
def test_a_cover_with_uneven_light_and_a_recorders_clock_on_it_is_a_cover(rig, store, grain):
    rng = np.random.default_rng(0)
    cover = shade(filled((640, 480), (90, 100, 120)), 1 + 0.3 * noise(rng, (640, 480), (7, 5)))
    cv2.putText(cover, "10-01-2027 12:00", (10, 30), 0, 0.8, (255, 255, 255), 2)
    floor = rig("hazard")
    floor.show(lambda _: cv2.add(cover, rng.normal(0, grain, cover.shape), dtype=cv2.CV_8U), 2)
    assert floor.status.state == "covered"
    floor.show(dimmed(store.floor(), 0.3), 1)
    assert floor.status.state == "ok"


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_spill_alerts_and_is_cleaned_under_lamp_flicker(rig, store, rotation):
    def under_lamps(image):
        if rotation:
            return lambda second: cv2.transpose(flickering(cv2.transpose(image), second))
        return lambda second: flickering(image, second)

    floor = rig("hazard", rotation=rotation)
    assert floor.show(under_lamps(store.floor()), 4) == [] and floor.status.flicker
    assert brief(floor.show(under_lamps(store.floor(SPILL_BOX)), 10)) == ["hazard open"]
    assert brief(floor.show(under_lamps(store.floor()), 15)) == ["hazard close cleaned"]


def test_a_gap_opens_under_lamp_flicker(rig, store):
    shelf, full, bare = rig("shelf", config={"alerts": {"gap_after_s": 5}}), store.shelf(), store.shelf(sold_out=[5])
    shelf.show(lambda second: flickering(full, second), 10)
    assert brief(shelf.show(lambda second: flickering(bare, second), 20), "gap", "replan") == ["gap open"]


@pytest.mark.parametrize(
    ("light", "spoil"), [("night", night_mode), ("dim", dimmed), ("hazy", lambda image: image // 3 + 150)]
)
def test_in_poor_light_names_hold_and_no_replan_opens_or_gap_closes(rig, store, light, spoil):
    shelf, bare = rig("shelf", config={"alerts": {"gap_after_s": 2}}), store.shelf(sold_out=[5])
    assert brief(shelf.show(store.shelf(), 2) + shelf.show(bare, 10), "gap") == ["gap open"]
    assert shelf.show(spoil(bare), 40) == [] and shelf.status.light == light
    assert shelf.show(bare, 10) == [] and shelf.status.light is None


@pytest.mark.parametrize("knock", [{"degrees": 6}, {"degrees": -15}, {"zoom": 1.12}, {"shift": (0.015, 0)}])
def test_a_turned_or_zoomed_camera_is_moved_and_its_gap_stays_open(rig, store, knock):
    shelf, bare = rig("shelf", config={"alerts": {"gap_after_s": 2, "moved_after_s": 6}}), store.shelf(sold_out=[4])
    shelf.show(store.shelf(), 2)
    shelf.show(bare, 10)
    assert brief(shelf.show(turned(bare, **knock), 10), "gap", "replan", "moved") == ["moved open"]


@pytest.mark.parametrize("polygon", FLAT_ZONES)
def test_a_zone_with_no_area_is_refused_and_a_stored_one_switches_nothing_off(rig, polygon):
    zones = [{"name": "Dairy", "polygon": polygon}]
    with pytest.raises(AisledError, match="'Dairy' has no area"):
        rig("hazard", zones=zones)
    floor = rig("hazard")
    assert "no area" in floor.command("set_zones", camera="floor", zones=zones)["error"]
    DRAWN_AREAS.open(floor.state).put("floor", Areas(zones=zones))
    floor.restart()
    assert floor.status.areas.zones == []


def test_a_zone_that_crosses_itself_has_area():
    assert Zone(name="Bow", polygon=[(0, 0), (1, 1), (1, 0), (0, 1)]).has_area


def test_health_names_a_failing_hazard_task_as_a_problem_and_night_mode_as_a_warning(tmp_path, store, broker, heard):
    broken = patched("import edge_app.features.hazard.task as task; task.HazardTask.map = None")
    scene = Scene(tmp_path / "scene", night_mode(store.floor()))
    with Running(write_config(tmp_path, [scene.camera()], broker.url), program=broken):
        health = heard.health(lambda health: health["problems"])
    assert health["problems"] == ["camera floor: the hazard task failed with TypeError; see the log"]
    assert health["cameras"]["floor"]["light"] == "night" and "grey" in health["cameras"]["floor"]["warning"]


def test_a_gap_picture_blurs_a_shopper_beside_the_gap(rig, store):
    pictures, bare = [], store.shelf(sold_out=[5])
    for blur in (True, False):
        shelf = rig("shelf", config={"alerts": {"gap_after_s": 5, "blur_people": blur}})
        shelf.show(store.shelf(), 2)
        shelf.show(bare, 4)
        (gap,) = [event for event in shelf.show(store.with_shopper(bare, 0.22, 1.4, 1), 5) if event["type"] == "gap"]
        pictures.append(read_image(shelf.retained[f"alerts/{gap['alert']}/snapshot"]))
    edges = [abs(cv2.Laplacian(picture[70:-50], cv2.CV_32F)) for picture in pictures]
    (head, packs), (sharp_head, sharp_packs) = ((one[:, 5:45].max(), one[:, -40:].max()) for one in edges)
    assert head < sharp_head / 4 and packs > 0.9 * sharp_packs
