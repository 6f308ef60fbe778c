"""The commands that belong to no feature."""

import numpy as np

from edge_app.render.sample_store import SPILL_BOX
from tests.support import brief


def test_only_accept_view_closes_a_moved_alert_and_the_new_view_outlives_a_restart(rig, store):
    floor, bumped = rig("hazard", config={"alerts": {"moved_after_s": 2}}), np.roll(store.floor(), 50, 1)
    floor.show(store.floor(), 2)
    (moved,) = floor.show(bumped, 6)
    assert "accept_view" in floor.command("resolve", alert=moved["alert"])["error"]
    assert "no camera is named" in floor.command("accept_view", camera="roof")["error"]
    assert floor.command("accept_view", camera="floor")["ok"]
    floor.restart()
    assert brief(floor.show(bumped, 6)) == ["moved close accepted"]
    assert brief(floor.show(store.floor(), 6)) == ["moved open"]
    assert "no view to accept" in rig("hazard", mount="moving").command("accept_view", camera="floor")["error"]


def test_with_snapshots_off_an_alert_has_no_picture_and_frames_are_refused(rig, store):
    floor = rig("hazard", config={"alerts": {"snapshots": False}})
    (opened,) = floor.show(store.floor(SPILL_BOX), 10)
    assert list(floor.retained) == [f"alerts/{opened['alert']}"]
    assert "snapshots = false" in floor.command("frame", camera="floor")["error"]


def test_a_blind_alert_can_be_taken_on_but_not_closed(rig, store):
    floor = rig("hazard", config={"alerts": {"blind_after_s": 1}})
    (blind,) = floor.show(store.floor() // 20, 3)
    assert "sees again" in floor.command("dismiss", alert=blind["alert"])["error"]
    assert floor.command("acknowledge", alert=blind["alert"])["ok"]
    assert [(one["cause"], one["acknowledged"]) for one in floor.show(None, 1)] == [("dark", True)]
