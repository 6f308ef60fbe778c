import shutil

import cv2
import numpy as np
import pytest

from edge_app.catalog.prices import update_prices
from edge_app.core.payloads import Event, Pose
from edge_app.features.price.events import PRICE
from edge_app.render.priced_bay import label_box
from edge_app.render.sample_store import gtin_of, sku_of
from tests.support import brief

RATE = 0.2


def alerts(events):
    return [one for one in events if one["type"] == "price" and "alert" in one]


def note(event):
    return PRICE.note(Event.model_validate(event))


@pytest.fixture
def bay(rig):
    return lambda *tasks, **settings: rig("price", *tasks, **{"rate": RATE} | settings)


def test_a_wrong_price_opens_with_both_prices_and_closes_when_the_label_is_right(bay, store):
    camera, wrong = bay(), store.priced_bay({0: "2.95"})
    assert not alerts(camera.show(wrong, 5))  # one look is not enough
    (opened,) = alerts(camera.show(wrong, 20))
    assert (opened["cause"], note(opened)) == ("wrong_price", "Label says 2.95, should be 2.49")
    assert opened["labels"][0]["gtin"] == gtin_of(0) and camera.book.snapshot(opened["alert"])
    camera.restart()
    assert not alerts(camera.show(wrong, 20))
    assert brief(alerts(camera.show(store.priced_bay(), 20))) == ["price close restored"]


@pytest.mark.slow
def test_a_label_with_no_code_is_linked_by_place_and_a_missing_one_is_found(bay, store):
    camera = bay("shelf")
    events = camera.show(store.priced_bay({1: "2.95", 6: None}), 100)
    assert [(one["labels"][0]["sku"], note(one)) for one in alerts(events)] == [
        (sku_of(1), "Label says 2.95, should be 3.15"),
        (sku_of(6), "No label; it should say 4.60"),
    ]
    assert brief(alerts(camera.show(store.priced_bay(), 25))) == ["price close restored"] * 2


@pytest.mark.slow
def test_a_hidden_label_is_neither_missing_nor_wrong_nor_put_right(bay, store):
    camera, wrong = bay("shelf"), store.priced_bay({0: "2.95"})
    assert len(alerts(camera.show(wrong, 25))) == 1
    for place, share in ((0, 1), (1, 1), (3, 0.66)):  # the last leaves 2.50 of 12.50
        x0, y0, x1, y1 = map(int, label_box(place))
        wrong[y0 - 8 : y1 + 8, x0 - 90 : round(x0 + share * (x1 - x0))] = (60, 40, 35)
    assert not alerts(camera.show(wrong, 100))


@pytest.mark.slow
def test_the_days_prices_open_and_close_alerts_with_the_shelf_unchanged(bay, store, catalog, tmp_path):
    own, prices = shutil.copy(catalog, tmp_path / "own.catalog"), tmp_path / "prices.csv"
    camera, right = bay(config={"catalog": own}), store.priced_bay()
    (read,) = [one for one in camera.show(right, 20) if one["type"] == "price"]
    assert [label["state"] for label in read["labels"] if label["gtin"]] == ["right"] * 3
    for price, expected in (("1.59", ["price open"]), ("1.89", ["price close restored"])):
        prices.write_text(f"sku,price\n{sku_of(2)},{price}\n")
        update_prices(own, prices)
        camera.pipeline.follow_catalog(lambda: False)
        assert brief(alerts(camera.show(right, 25))) == expected


def test_a_planogram_gives_the_price_and_the_place(bay, store, tmp_path):
    (plan := tmp_path / "plan.csv").write_text(
        f"aisle,bay,shelf,position,sku,facings,price\n7,B2,2,3,{gtin_of(2)},3,1.75\n"
    )
    camera = bay(config={"catalog": None, "planogram": plan})
    (opened,) = alerts(camera.show(store.priced_bay(), 25))
    assert [opened[key] for key in ("aisle", "bay", "shelf", "slot")] == ["7", "B2", 2, 3]
    assert note(opened) == "Label says 1.89, should be 1.75"


@pytest.mark.slow
def test_done_reopens_if_it_is_not_and_a_false_alarm_stays_quiet(bay, store):
    camera, wrong = bay(), store.priced_bay({0: "2.95"})
    (first,) = alerts(camera.show(wrong, 25))
    assert camera.command("resolve", alert=first["alert"])["ok"]
    _, second = alerts(camera.show(wrong, 25))
    assert camera.command("dismiss", alert=second["alert"])["ok"]
    camera.restart()
    assert brief(alerts(camera.show(wrong, 30))) == ["price close dismissed"]
    assert brief(alerts(camera.show(store.priced_bay({0: "3.95"}), 30))) == ["price open"]


@pytest.mark.slow
def test_a_robot_alerts_once_for_a_label_and_closes_it_on_a_later_pass(bay, store):
    robot = bay(mount="moving", rate=2)

    def drive(shown, x):
        shelving = store.priced_bay(shown)
        frames = lambda second: np.ascontiguousarray(shelving[:, int(second * 100) :][:, :900])  # noqa: E731
        return brief(alerts(robot.show(frames, 3, Pose(x=x, y=0, yaw=0)) + robot.show(store.floor(), 1)))

    assert drive({6: "4.90"}, 0) == ["price open"]
    assert drive({}, 20) == []  # the product's second place in the store says nothing of the first
    assert drive({}, 0.5) == ["price close restored"]


@pytest.mark.slow
def test_health_says_when_there_is_nothing_to_compare_with(bay, store):
    camera = bay(config={"catalog": None})
    assert not alerts(camera.show(store.priced_bay(), 70))
    assert "none is checked" in " ".join(camera.pipeline.runners[0].problems())


@pytest.mark.slow
def test_a_robot_with_no_plan_names_an_out_by_its_label(rig, store):
    robot = rig("shelf", "price", mount="moving", rate=1)

    def stock_alerts(shelving):
        events = robot.show(lambda second: shelving[:, int(second * 126) :][:, :900], 4)
        assert robot.command("end_pass", camera="floor")["ok"]
        events += robot.show(None, 1)
        return [
            (one["state"], one["cause"], one["stock"][0]["sku"])
            for one in events
            if one["type"] == "stock" and "alert" in one
        ]

    assert stock_alerts(store.priced_bay(sold_out=[2])) == [("open", "out", sku_of(2))]
    assert robot.command("start_pass", camera="floor")["ok"]
    assert stock_alerts(store.priced_bay()) == [("close", "out", sku_of(2))]


@pytest.mark.slow
def test_a_label_that_changes_behind_a_parked_trolley_waits_until_that_has_gone(bay, store):
    camera, wrong = bay(), store.priced_bay({6: "4.64"})
    camera.show(store.priced_bay(), 15)
    _, y0, x1, y1 = map(int, label_box(4))
    behind_bars = wrong.copy()
    behind_bars[y0 - 100 : y1 + 20, x1 + 8 : x1 + 200] = (160, 40, 150)
    assert not alerts(camera.show(behind_bars, 60))
    assert [note(one) for one in alerts(camera.show(wrong, 15))] == ["Label says 4.64, should be 4.60"]


def with_blurred_cents(store, price):
    image, (_, top, right, bottom) = store.priced_bay({0: price}), map(int, label_box(0))
    cents = image[top + 22 : bottom - 14, right - 39 : right - 3]
    cents[:] = cv2.GaussianBlur(cents, (0, 0), 4.5)
    return cv2.resize(image, None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA)


def test_unread_cents_give_a_subscriber_the_whole_units_but_no_price_and_no_all_clear(bay, store, catalog, tmp_path):
    own, prices = shutil.copy(catalog, tmp_path / "own.catalog"), tmp_path / "prices.csv"
    prices.write_text(f"sku,price\n{sku_of(0)},659.99\n")
    update_prices(own, prices)
    camera = bay(config={"catalog": own})
    (opened,) = alerts(camera.show(with_blurred_cents(store, "649.49"), 25))
    assert note(opened) == "Label says 649 (cents not read), should be 659.99"
    assert brief(alerts(camera.show(with_blurred_cents(store, "659.49"), 25))) == ["price close restored"]
    told = [label for one in camera.events for label in one.get("labels", []) if label["sku"] == sku_of(0)]
    assert {(label["price"], label["whole_units"], label["state"]) for label in told} == {
        (None, 649, "wrong"),
        (None, 659, "unsure"),
    }
