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


def test_no_verdict_until_the_time_is_known(rig, store):
    counter, pack = rig("expiry"), store.back(3, "EXP 2027.01.09")
    counter.synced, counter.today = False, counter.today.replace(year=1970)
    assert brief(counter.show(pack, 3)) == ["expiry"]
    counter.command("set_time", time="2027-01-12T12:00:00Z")
    assert brief(counter.show(pack, 3)) == ["expiry open"]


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
