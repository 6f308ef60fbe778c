import cv2
import numpy as np
import pytest
import zxingcpp

from edge_app.render.paint import filled
from edge_app.render.sample_store import gtin_of
from tests.support import brief

EMPTY = filled((960, 540), (120, 135, 150))


@pytest.mark.parametrize(
    ("printed", "cause"), [("EXP 2027.01.09", "expired"), ("EXP 2027.01.12", "expiring"), ("EXP 01/2027", None)]
)
def test_a_pack_is_one_event_and_one_verdict(rig, store, printed, cause):
    event, *alerts = [
        one for one in rig("barcode", "expiry").show(store.back(3, printed), 5) if one["type"] == "expiry"
    ]
    assert event["barcodes"][0]["gtin"] == gtin_of(3) and "alert" not in event
    assert [one["cause"] for one in alerts] == ([cause] if cause else [])


def problems(rig):
    return " ".join(problem for runner in rig.pipeline.runners for problem in runner.problems())


def causes(events):
    return [one["cause"] for one in events if one.get("state") == "open"]


def test_a_plausible_clock_gives_verdicts_though_the_kernel_does_not_vouch_for_it(rig, store):
    counter = rig("expiry", config={"date_order": "dmy"})
    assert not problems(counter)
    counter.synced = False
    assert causes(counter.show(store.back(3, "EXP 2027.01.09"), 1)) == ["expired"]
    assert not problems(counter)


def test_with_no_clock_there_is_a_problem_and_no_verdict_until_the_hub_tells_the_time(rig, store):
    counter, pack = rig("expiry", config={"date_order": "dmy"}), store.back(3, "EXP 2027.01.09")
    counter.synced, counter.today = False, counter.today.replace(year=1970)
    assert brief(counter.show(pack, 1.5)) == ["expiry"] and "clock is not set" in problems(counter)
    assert counter.command("set_time", time="2027-01-12T12:00:00Z")["ok"]
    assert causes(counter.show(pack, 1)) == ["expired"] and not problems(counter)


@pytest.mark.parametrize(("printed", "verdict"), [("EXP 03.04.26", ["expired"]), ("EXP 01.02.27", [])])
def test_with_no_order_a_pack_is_expired_when_every_reading_is_past(rig, store, printed, verdict):
    counter = rig("expiry")
    events = counter.show(store.back(3, printed), 1.5)
    assert events[0]["dates"][0]["date"] is None and len(events[0]["dates"][0]["readings"]) == 2
    assert causes(events) == verdict and "date_order is not set" in problems(counter)


@pytest.mark.parametrize(
    ("printed", "day", "verdict"), [("USE BY DEC 28", "2026-12-28", ["expired"]), ("USE BY MAR 14", "2027-03-14", [])]
)
def test_a_date_with_no_year_is_the_nearest_such_day_and_says_so(rig, store, printed, day, verdict):
    events = rig("expiry").show(store.back(3, printed), 1.5)
    assert [(one["date"], one["assumed"]) for one in events[0]["dates"]] == [(day, True)]
    assert causes(events) == verdict


@pytest.mark.parametrize("tasks", [("barcode", "expiry"), ("expiry",)])
def test_a_second_product_with_the_same_date_has_its_own_alert(rig, store, tasks):
    counter, first, second = rig(*tasks), store.back(3, "EXP 2027.01.09"), store.back(0, "EXP 2027.01.09")
    for image in (first, np.roll(first, 25, axis=1) // 10 * 8, second, first):
        counter.show(image, 1)
    assert causes(counter.events) == ["expired", "expired"]


def test_at_the_most_open_alerts_staff_are_told_and_a_pack_gets_its_alert_once_there_is_room(rig, store, monkeypatch):
    monkeypatch.setattr("edge_app.features.expiry.tracker.MOST_OPEN", 2)
    counter = rig("expiry", config={"date_order": "dmy"})
    for day in (3, 4, 7, 8):
        counter.show(pack := store.back(3, f"EXP 2027.01.0{day}"), 1.5)
    assert causes(counter.events) == ["expired", "expired", "too_many"] and "close some" in problems(counter)
    counter.command("resolve", alert=next(one["alert"] for one in counter.events if "alert" in one))
    assert [one["dates"][0]["date"] for one in counter.show(pack, 1) if one["state"] == "open"] == ["2027-01-08"]


def test_a_date_in_a_gs1_code_wins_over_print(rig, store):
    image = store.back(3, "EXP 2027.01.09")
    code = zxingcpp.create_barcode(f"(01)0{gtin_of(3)}(17)280630", zxingcpp.BarcodeFormat.DataMatrix, gs1=True)
    image[330:465, 295:665] = 240
    image[335:460, 400:525] = cv2.resize(np.array(code.to_image(8)), (125, 125), interpolation=cv2.INTER_AREA)[
        ..., None
    ]
    events = [one for one in rig("barcode", "expiry").show(image, 3) if one["type"] == "expiry"]
    assert [[date["date"] for date in one["dates"]] for one in events] == [["2028-06-30"]]


@pytest.mark.parametrize(
    ("printed", "causes"), [("EXP 2027.05.21", []), ("EXP 2027.05.22", ["differs"]), ("", ["unreadable"])]
)
def test_a_production_line_alerts_on_a_wrong_or_missing_date(rig, store, printed, causes):
    line = rig("barcode", "expiry", expected_date="2027-05-21")
    for pack in (store.back(3, "EXP 2027.05.21"), store.back(3, printed), store.back(3, "EXP 2027.05.21")):
        line.show(pack, 1.5)
        line.show(EMPTY, 1.5)
    assert [one["cause"] for one in line.events if "alert" in one] == causes
    assert brief(line.events).count("expiry") == 2 + bool(printed)


def test_a_date_set_by_command_holds_over_the_config_across_restarts_until_it_is_ended(rig, store):
    line, pack = rig("expiry", expected_date="2027-05-21"), store.back(3, "EXP 2027.05.21")

    def alerts():
        events = line.show(pack, 1.5) + line.show(EMPTY, 1.5)
        return [(one["cause"], one["expected"]) for one in events if "alert" in one]

    assert "real date" in line.command("expect_date", camera="floor", date="2027-02-30")["error"]
    assert line.command("expect_date", camera="floor", date="2027-06-01")["ok"]
    line.restart()
    assert alerts() == [("differs", "2027-06-01")]
    assert line.command("expect_date", camera="floor", date=None)["ok"]
    pack = store.back(3, "EXP 2027.05.22")
    assert alerts() == []
    assert "expiry task" in rig("barcode").command("expect_date", camera="floor", date=None)["error"]
