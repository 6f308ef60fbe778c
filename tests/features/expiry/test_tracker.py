import cv2
import numpy as np
import pytest
import zxingcpp

from edge_app.render.paint import filled
from edge_app.render.sample_store import gtin_of, sku_of
from tests.support import brief

EMPTY = filled((960, 540), (120, 135, 150))


def test_a_barcode_is_one_event_while_in_view_and_brings_its_name(rig, store):
    counter, pack = rig("barcode"), store.back(3)
    (event,) = counter.show(pack, 5) + counter.show(EMPTY, 2) + counter.show(pack, 2)
    assert [(one["gtin"], one["name"]) for one in event["barcodes"]] == [(gtin_of(3), "NUVIK cocoa")]
    assert brief(counter.show(EMPTY, 15) + counter.show(pack, 1)) == ["barcode"]


@pytest.mark.parametrize(("coded", "agrees"), [(1, True), (7, False)])
def test_a_barcode_and_its_pack_check_each_other(rig, store, coded, agrees):
    image = cv2.resize(store.shelf(), None, fx=3, fy=3)[:700, :1250]
    x0, _, _, y1 = (3 * int(value) for value in store.facing(1, 0))
    bars = np.array(zxingcpp.create_barcode(gtin_of(coded), zxingcpp.BarcodeFormat.EAN13).to_image(3))[:110]
    image[y1 - 70 : y1 - 15, x0 + 25 : x0 + 195] = cv2.resize(bars, (170, 55), interpolation=cv2.INTER_AREA)[..., None]
    shelf = rig("shelf", "barcode")
    (event,) = [one for one in shelf.show(image, 1) if one["type"] == "barcode"]
    assert (event["pack_agrees"], event["products"][0]["sku"]) == (agrees, sku_of(1))
    assert any(topic.startswith("offers/") for topic in shelf.book.outbox.retained) != agrees


@pytest.mark.parametrize(
    ("printed", "cause"), [("EXP 2027.01.09", "expired"), ("EXP 2027.01.12", "expiring"), ("EXP 01/2027", None)]
)
def test_a_pack_is_one_event_and_one_verdict(rig, store, printed, cause):
    event, *alerts = [
        one for one in rig("barcode", "expiry").show(store.back(3, printed), 5) if one["type"] == "expiry"
    ]
    assert event["barcodes"][0]["gtin"] == gtin_of(3) and "alert" not in event
    assert [one["cause"] for one in alerts] == ([cause] if cause else [])


def test_no_verdict_until_the_clock_is_synchronised(rig, store):
    counter, pack = rig("expiry"), store.back(3, "EXP 2027.01.09")
    counter.synced = False
    assert brief(counter.show(pack, 3)) == ["expiry"]
    counter.synced = True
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
