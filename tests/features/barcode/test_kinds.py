"""Each symbology and layout that stores have, drawn afresh."""

import cv2
import numpy as np
import pytest
import zxingcpp

from edge_app import Analyzer
from edge_app.catalog.store import Item
from edge_app.core.errors import AisledError
from edge_app.core.gtin import check_digit
from edge_app.core.images import to_grey
from edge_app.features.barcode import gs1
from edge_app.features.barcode.in_store import USUAL_LAYOUTS, ScaleLabel, scale_label
from edge_app.features.barcode.task import BarcodeTask
from edge_app.features.config import load_config
from tests.features.barcode.test_task import printed, scene
from tests.support import camera, write_config
from tools.benchmarks.drawn_codes import outcome
from tools.render.code_decoys import code_decoy
from tools.render.symbologies import FORMATS

Format = zxingcpp.BarcodeFormat
GTIN = "04006381333931"


def stretched(label, height):
    return cv2.resize(label, (label.shape[1], height), interpolation=cv2.INTER_NEAREST)


@pytest.mark.parametrize("name", FORMATS)
def test_each_symbology_is_read_once_and_never_wrongly(analyzer, name):
    outcomes = [outcome(analyzer.task("barcode"), name, seed) for seed in range(8)]
    assert set(outcomes) <= {"read", "missed"} and outcomes.count("read") >= 6


@pytest.mark.parametrize(("name", "seed"), [("EAN-13", 920), ("UPC-A", 97), ("UPC-A", 1822)])
def test_a_light_code_that_spells_another_in_the_wrong_shade(analyzer, name, seed):
    assert outcome(analyzer.task("barcode"), name, seed) == "read"


def test_figures_marks_and_ribs_are_seldom_taken_for_codes(analyzer):
    rng, task = np.random.default_rng(77), analyzer.task("barcode")
    decoys = [to_grey(code_decoy(rng)[..., :3]) for _ in range(60)]
    photos = [cv2.copyMakeBorder(one, *[max(one.shape) // 2] * 4, cv2.BORDER_CONSTANT, value=150) for one in decoys]
    assert sum(bool(task.locate(photo)) for photo in photos) <= 12


@pytest.mark.long
@pytest.mark.parametrize("name", FORMATS)
def test_no_wrong_read_in_a_thousand(analyzer, name):
    assert "wrong" not in {outcome(analyzer.task("barcode"), name, seed) for seed in range(5000, 6000)}


@pytest.mark.parametrize(
    ("label", "gtin"),
    [
        (stretched(printed("04252614", Format.UPCE), 300), "0042100005264"),
        (stretched(printed(GTIN[1:], Format.EAN13), 500), GTIN[1:]),
        (255 - printed(GTIN[1:], Format.EAN13), GTIN[1:]),
        (255 - printed("96385074", Format.EAN8), "96385074"),
        (printed(GTIN[:13], Format.DataBarStkOmni, 4), GTIN[1:]),
        (printed("14006381333938", Format.ITF), "14006381333938"),
        (printed("14006381333937", Format.ITF), None),
        (printed("1400638133393812", Format.ITF), None),
    ],
    ids=["tall UPC-E", "tall EAN-13", "light EAN-13", "light EAN-8", "two rows", "ITF-14", "bad check", "longer ITF"],
)
def test_shapes_and_shades(analyzer, label, gtin):
    assert [code.gtin for code in analyzer.barcodes(scene(label, 4))] == ([gtin] if gtin else [])


def test_a_databar_is_not_read_as_the_other_code_that_its_negative_spells(analyzer):
    label = printed("0681673791423", Format.DataBarStk, 4)
    label = cv2.copyMakeBorder(label, 20, 20, 20, 20, cv2.BORDER_REPLICATE)
    assert zxingcpp.read_barcodes(255 - label[::-1, ::-1], try_invert=False)[0].text == "(01)29833914282119"
    for image in (scene(label), scene(255 - label, 180)):
        assert [code.gtin for code in analyzer.barcodes(image)] == ["6816737914237"]


def test_a_small_datamatrix_between_lines_of_print(analyzer):
    image = np.full((960, 1280, 3), 235, np.uint8)
    for row in range(5):
        for left in (330, 690):
            cv2.putText(
                image, "Keep cool and dry", (left, 440 + 26 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (30, 30, 30), 2
            )
    code = printed(f"(01){GTIN}(17)271118", Format.DataMatrix, 4, gs1=True, force_square=True)
    image[430 : 430 + len(code), 575 : 575 + len(code)] = code
    assert [(one.gtin, one.expiry) for one in analyzer.barcodes(image)] == [(GTIN[1:], "2027-11-18")]


def stacked(*texts, gaps):
    image, top = np.full((900, 800, 3), 222, np.uint8), 40
    for text, gap in zip(texts, (*gaps, 0), strict=True):
        label = stretched(printed(text, Format.Code128, 3, gs1=True), 110)
        left = 400 - label.shape[1] // 2
        image[top : top + 110, left : left + label.shape[1]] = label
        top += 110 + gap
    return cv2.GaussianBlur(image, (0, 0), 0.7)


@pytest.mark.parametrize(
    ("texts", "gaps", "found"),
    [
        ([f"(01){GTIN}", "(17)280224(10)L53"], [30], [(GTIN[1:], "2028-02-24", "L53")]),
        (["(15)280208(10)552302", f"(02){GTIN}(37)12"], [30], [(GTIN[1:], "2028-02-08", "552302")]),
        ([f"(01){GTIN}", "(17)280224"], [500], [(GTIN[1:], None, None)]),
        ([f"(01){GTIN}", "(17)280224", "(01)14006381333938"], [30, 30], [("14006381333938", None, None), (GTIN[1:], None, None)]),
        (["(17)280224", f"(01){GTIN}", "(17)290224"], [30, 30], [(GTIN[1:], None, None)]),
    ],
    ids=["below", "above", "another label", "between two", "two dates"],
)  # fmt: skip
def test_a_label_in_two_parts_is_joined_only_when_that_is_sure(analyzer, texts, gaps, found):
    codes = analyzer.barcodes(stacked(*texts, gaps=gaps))
    assert sorted((code.gtin, code.expiry, code.batch) for code in codes) == found


@pytest.mark.parametrize(
    ("fields", "expiry"),
    [("16270917", "2027-09-17"), ("70032810281430", "2028-10-28"), ("1627041017270417", "2027-04-17"),
     ("1627041015270500", "2027-05"), ("1127041013270411", None), ("17270231", None), ("99X\x1d17270417", "2027-04-17")],
)  # fmt: skip
def test_which_gs1_date_is_the_expiry(fields, expiry):
    assert gs1.from_elements(f"01{GTIN}{fields}") == gs1.Contents(GTIN[1:], expiry=expiry)


def test_gs1_weight_price_and_links():
    assert gs1.from_elements(f"01{GTIN}31030012503922349") == gs1.Contents(GTIN[1:], weight_kg=1.25, price="3.49")
    assert gs1.from_link(f"https://example.com/shop/01/{GTIN}?16=270525&x=1").expiry == "2027-05-25"


def checked(body):
    return body + check_digit(body)


@pytest.mark.parametrize(
    ("body", "layouts", "label"),
    [
        ("292548600102", (), ScaleLabel("2925486000000", 102)),
        ("028193620990", (), ScaleLabel("0281936000009", 990, price="9.90")),
        ("028193650990", (), ScaleLabel("0281936000009")),
        ("231234501250", ("21IIIIIPPP.PP", "23IIIIIWW.WWW"), ScaleLabel(checked("231234500000"), 1250, weight_kg=1.25)),
        ("241234560349", ("24IIIIIIPP.PP",), ScaleLabel(checked("241234560000"), 349, price="3.49")),
        ("400638133393", (), None),
    ],
)
def test_a_scale_label_is_taken_apart_by_its_layout(body, layouts, label):
    assert scale_label(checked(body), (*layouts, *USUAL_LAYOUTS)) == label


@pytest.mark.parametrize(
    ("body", "sku", "price"), [("292548600102", "ham", "1.02"), ("294049314962", "rolls", None), ("292548700012", None, "0.12")]
)  # fmt: skip
def test_a_scale_label_finds_its_product_by_the_item(analyzer, body, sku, price):
    listed = {"02925486000000": Item("ham"), checked("0294049314962"): Item("rolls")}
    shipped = analyzer.task("barcode")
    task = BarcodeTask(shipped.locator, shipped.reader, None, listed.get, ["29IIIIIPPP.PP"])
    assert [(one.sku, one.price) for one in task(scene(printed(checked(body), Format.EAN13)))] == [(sku, price)]


def test_the_config_gives_the_layout_and_a_wrong_one_is_refused(rig, tmp_path):
    counter = rig("barcode", config={"in_store_codes": ["29IIIIIWW.WWW"]})
    (event,) = counter.show(scene(printed(checked("292548600102"), Format.EAN13)), 1)
    assert event["barcodes"][0]["weight_kg"] == 0.102
    with pytest.raises(AisledError, match="no layout"):
        Analyzer(in_store_codes=["39IIIIIPPPPP"])
    with pytest.raises(AisledError, match=r"in_store_codes.*12 digits"):
        load_config(write_config(tmp_path, [camera("/dev/video0", "barcode")], in_store_codes=["29IIIPP"]))
