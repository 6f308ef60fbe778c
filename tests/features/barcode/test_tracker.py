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
    assert any(topic.startswith("offers/") for topic in shelf.retained) != agrees
