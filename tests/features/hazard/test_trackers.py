import math

import cv2
import numpy as np
import pytest

from edge_app.core.payloads import Pose
from edge_app.render.paint import filled
from edge_app.render.sample_store import SPILL_BOX
from tests.support import brief

OTHER_BOX = (40, 370, 190, 460)


@pytest.fixture
def clean(store):
    return store.floor()


@pytest.fixture
def soiled(store):
    return store.floor(SPILL_BOX)


def test_a_spill_opens_within_10_s_and_closes_within_30_s_of_its_clean_up(rig, clean, soiled):
    floor = rig("hazard")
    assert floor.show(clean, 30) == []
    (opened,) = floor.show(soiled, 10)
    x0, y0, x1, y1 = opened["hazards"][0]["box"]
    assert opened["hazards"][0]["kind"] == "spill" and x0 < 325 < x1 and y0 < 340 < y1
    snapshot = floor.retained[topic := f"alerts/{opened['alert']}/snapshot"]
    assert cv2.imdecode(np.frombuffer(snapshot, np.uint8), 1).size < soiled.size / 3
    (closed,) = floor.show(clean, 30)
    assert (closed["alert"], closed["reason"]) == (opened["alert"], "cleaned")
    assert topic not in floor.retained


@pytest.mark.slow
def test_a_spill_there_from_the_start_makes_one_alert_in_ten_minutes_of_passers_by(rig, store, soiled):
    def scene(second):
        across = second % 20 / 8 if second % 100 < 60 else 0.5  # walking over it, or standing on it
        return cv2.convertScaleAbs(store.with_shopper(soiled, across, 0.8, 0.6), alpha=1 + 0.2 * math.sin(second / 9))

    events = rig("hazard").show(scene, 600)
    assert [name for name in brief(events) if name != "hazard update"] == ["hazard open"]


def test_shoppers_and_changing_light_raise_nothing(rig, store, clean):
    def scene(second):
        return cv2.convertScaleAbs(
            store.with_shopper(clean, second % 12 / 12), alpha=[1, 0.5, 1.3][int(second / 10) % 3]
        )

    assert rig("hazard").show(scene, 60) == []


def test_blocked_and_skipped_frames_are_not_clean_ones(rig, store, clean, soiled):
    floor = rig("hazard")
    floor.show(soiled, 10)
    hidden = soiled.copy()
    hidden[200:420, 180:470] = cv2.resize(store.shelf(), (290, 220))  # a cage of stock, parked over it
    assert "hazard close cleaned" not in brief(floor.show(hidden, 60))
    floor.clock += 3600
    assert brief(floor.show(clean, 2) + floor.show(soiled, 10), "hazard") == []


def test_an_open_alert_outlives_a_restart_and_a_new_resolution(rig, clean, soiled):
    floor = rig("hazard")
    (opened,) = floor.show(soiled, 10)
    floor.restart()
    assert floor.show(cv2.resize(soiled, (960, 720)), 20) == []
    assert [(one["alert"], one["state"]) for one in floor.show(clean, 30)] == [(opened["alert"], "close")]


@pytest.mark.parametrize(
    ("settings", "zones"),
    [
        ({"zones": [{"name": "Dairy", "polygon": [[0.2, 0.5], [0.9, 0.5], [0.9, 1], [0.2, 1]]}]}, ["Dairy"]),
        ({"zones": [{"name": "Far end", "polygon": [[0, 0], [1, 0], [1, 0.3]]}]}, []),
        ({"ignore": [[[0.2, 0.45], [0.9, 0.45], [0.9, 1], [0.2, 1]]]}, []),
    ],
)
def test_zones_name_the_place_and_limit_the_watch(rig, soiled, settings, zones):
    assert [event["zone"] for event in rig("hazard", **settings).show(soiled, 10)] == zones


def test_a_dismissed_mark_is_quiet_across_restarts_until_its_place_changes(rig, soiled):
    floor = rig("hazard")
    assert floor.command("dismiss", alert=floor.show(soiled, 10)[0]["alert"])["ok"]
    floor.restart()
    assert brief(floor.show(soiled, 90)) == ["hazard close dismissed"]
    assert brief(floor.show(np.where(soiled[..., :1] < soiled[..., 2:] // 2, np.uint8([40, 20, 110]), soiled), 15)) == [
        "hazard open"
    ]


def test_resolving_a_spill_that_is_still_there_only_delays_the_next_alert(rig, soiled):
    floor = rig("hazard")
    assert floor.command("resolve", alert=floor.show(soiled, 10)[0]["alert"])["ok"]
    assert brief(floor.show(soiled, 50)) == ["hazard close resolved"]
    assert brief(floor.show(soiled, 20)) == ["hazard open"]


def test_a_robot_alerts_once_for_a_place_and_closes_only_on_seeing_it_clean(rig, clean, soiled):
    robot, here, far = rig("hazard", mount="moving"), Pose(x=3, y=4, yaw=0), Pose(x=30, y=4, yaw=0)
    (opened,) = robot.show(soiled, 1, here)
    assert opened["pose"]["x"] == 3 and 3.5 < opened["position"][0] < 6
    assert robot.show(clean, 30, far) == []
    robot.restart()
    assert robot.show(soiled, 2, Pose(x=6, y=4, yaw=math.pi)) == []
    assert robot.show(clean, 15, Pose(x=3, y=4, yaw=math.pi)) == []
    assert brief(robot.show(soiled, 1, far)) == ["hazard open"]
    assert [(one["alert"], one["reason"]) for one in robot.show(clean, 15, here)] == [(opened["alert"], "cleaned")]


def test_with_no_pose_driving_away_marks_an_alert_stale(rig, clean, soiled):
    robot = rig("hazard", mount="moving")
    assert robot.show(soiled, 0.25) + robot.show(clean, 2) == []
    events = robot.show(soiled, 2) + robot.show(clean, 30)
    assert brief(events) == ["hazard open", "hazard update"] and events[1]["stale"]


@pytest.mark.parametrize("cause", ["dark", "covered", "frozen", "stalled"])
def test_lasting_blindness_is_one_alert_and_touches_no_other(rig, soiled, cause):
    floor = rig("hazard")
    floor.show(soiled, 10)
    image = {"dark": soiled // 16, "covered": filled((640, 480), (90, 80, 80)), "frozen": soiled, "stalled": None}[
        cause
    ]
    assert floor.show(image, 10, noise=cause != "frozen") == [] and floor.status.state == cause
    assert [(one["type"], one["cause"]) for one in floor.show(image, 120, noise=cause != "frozen")] == [
        ("blind", cause)
    ]
    assert brief(floor.show(soiled, 20)) == ["blind close restored"]


def test_darkness_in_closed_hours_and_the_lights_coming_on_raise_nothing(rig, clean):
    floor = rig("hazard")
    floor.show(clean, 5)
    floor.closed = True
    assert floor.show(clean // 20, 200) == []
    floor.closed = False
    assert floor.show(lambda second: cv2.convertScaleAbs(clean, alpha=max(2.5 - second, 1)), 70) == []


def test_a_bump_while_switched_off_is_one_alert_and_suspends_zones_until_accepted(rig, clean, soiled):
    floor = rig("hazard", zones=[{"name": "Far end", "polygon": [[0, 0], [1, 0], [1, 0.3]]}])
    floor.show(clean, 5)
    floor.restart()
    assert brief(floor.show(np.roll(clean, 50, 1), 100)) == ["moved open"]
    floor.restart()
    (spill,) = floor.show(np.roll(soiled, 50, 1), 10)
    assert "zone" not in spill
    assert floor.command("accept_view", camera="floor")["ok"]
    assert brief(floor.show(np.roll(clean, 50, 1), 60), "moved") == ["moved close accepted"]


def test_timers_ignore_a_jump_of_the_wall_clock(rig, soiled):
    floor = rig("hazard")
    floor.show(soiled, 1)
    floor.today, floor.synced = floor.today.replace(month=3), False
    assert floor.show(soiled, 1) == []
    assert [event["clock_synced"] for event in floor.show(soiled, 8)] == [False]
