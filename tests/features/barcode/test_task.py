import cv2
import numpy as np
import pytest
import zxingcpp
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.gtin import check_digit, normal_gtin
from edge_app.features.barcode import gs1
from edge_app.features.barcode.decode import likeliest
from edge_app.features.barcode.symbols import symbols_of, turned_over
from edge_app.features.barcode.task import BarcodeTask
from edge_app.render.paint import opaque, paste, turn
from tests.counted import Counted

Format = zxingcpp.BarcodeFormat
gtins = st.text("0123456789", min_size=12, max_size=12).map(lambda body: body + check_digit(body))


def printed(text, form, scale=3, **options):
    label = np.array(zxingcpp.create_barcode(text, form, **options).to_image(scale, add_hrt=False))
    return cv2.cvtColor(
        cv2.copyMakeBorder(label, 12, 12, 12, 12, cv2.BORDER_CONSTANT, value=255) // 9 * 7 + 25, cv2.COLOR_GRAY2BGR
    )


def scene(label, degrees=0, blur=0.8):
    image, cutout = np.full((600, 800, 3), (90, 120, 150), np.uint8), turn(opaque(label), degrees)
    paste(image, cutout, 400 - cutout.shape[1] // 2, 300 - cutout.shape[0] // 2)
    return cv2.GaussianBlur(image, (0, 0), blur)


def test_a_thumbnail_needs_only_the_small_locator_and_is_read_without_it_too(analyzer):
    task, thumbnail = (
        analyzer.task("barcode"),
        cv2.resize(scene(printed("4006381333931", Format.EAN13))[100:500, 200:600], (240, 240)),
    )
    full, small = Counted(task.locator), analyzer.bundle.model("barcode_locator_small")
    for locator, full_looks in ((small, 0), (None, 1)):
        codes = BarcodeTask(full, task.reader, small_locator=locator)(thumbnail)
        assert ([code.gtin for code in codes], full.looks) == (["4006381333931"], full_looks)


@pytest.mark.parametrize("degrees", [0, 33, 90, 180, 250])
def test_a_blurred_code_at_any_angle(analyzer, degrees):
    (code,) = analyzer.barcodes(scene(printed("4006381333931", Format.EAN13), degrees, blur=2.4))
    assert (code.gtin, code.symbology) == ("4006381333931", "EAN13") and code.box[0] < 400 < code.box[2]


@pytest.mark.parametrize(
    ("text", "form", "options", "found"),
    [
        ("036000291452", Format.UPCA, {}, ("0036000291452", "UPCA", None, None)),
        ("96385074", Format.EAN8, {}, ("96385074", "EAN8", None, None)),
        ("04252614", Format.UPCE, {}, ("0042100005264", "UPCE", None, None)),
        ("0400638133393", Format.DataBar, {}, ("4006381333931", "DataBar", None, None)),
        (
            "(01)04006381333931(10)AB1(17)270403",
            Format.DataMatrix,
            {"gs1": True, "scale": 8},
            ("4006381333931", "DataMatrix", "AB1", "2027-04-03"),
        ),
        ("(01)04006381333931(15)270400", Format.Code128, {"gs1": True}, ("4006381333931", "GS1-128", None, "2027-04")),
        (
            "https://example.com/01/04006381333931/10/AB1?17=270403",
            Format.QRCode,
            {"scale": 6},
            ("4006381333931", "QRCode", "AB1", "2027-04-03"),
        ),
        ("4006381333931", Format.Code128, {}, None),
        ("4006381333931", Format.QRCode, {"scale": 6}, None),
        ("04006381333931", Format.ITF, {}, ("4006381333931", "ITF14", None, None)),
    ],
)
def test_each_symbology(analyzer, text, form, options, found):
    codes = analyzer.barcodes(scene(printed(text, form, **options), 12))
    assert [(code.gtin, code.symbology, code.batch, code.expiry) for code in codes] == ([found] if found else [])


def test_many_small_codes_in_a_large_frame(analyzer):
    image, wanted = np.full((1440, 2560, 3), 130, np.uint8), set()
    for index in range(12):
        wanted.add(gtin := (body := f"50123450{index * 797:04}") + check_digit(body))
        paste(
            image,
            turn(opaque(printed(gtin, Format.EAN13, 2)), index * 15),
            120 + index % 4 * 610,
            100 + index // 4 * 450,
        )
    assert sorted(code.gtin for code in analyzer.barcodes(image)) == sorted(wanted)


@pytest.mark.parametrize("hidden", [0.3, 0.5])
def test_a_partly_hidden_code_is_not_guessed(analyzer, hidden):
    for index in range(15):
        label = printed((body := f"4{index * 7919234567 + 12345:011}"[:12]) + check_digit(body), Format.EAN13)
        label[:, int(label.shape[1] * (1 - hidden)) :] = 200
        assert analyzer.barcodes(scene(label, index * 24)) == []


@given(gtins, st.booleans(), st.integers(1, 10))
def test_the_check_digit_mends_one_doubtful_place_but_cannot_choose_for_three(gtin, upside_down, place):
    symbols = turned_over(symbols_of(gtin)) if upside_down else symbols_of(gtin)
    logits = np.eye(20)[symbols] * 14
    logits[place, symbols[place] // 10 * 10 + (symbols[place] + 1) % 10] = 15
    assert (reading := likeliest(logits)).gtin == gtin and reading.posterior > 0.99 and reading.fit < 0.3
    logits[place - 1 : place + 2] = 0
    assert normal_gtin((reading := likeliest(logits)).gtin) and reading.posterior < 0.1


@given(
    st.text("0123456789\x1dAB/:?=%[", max_size=40),
    st.sampled_from(["", "0104006381333931", "https://a/01/4006381333931"]),
)
def test_any_gs1_text_gives_a_valid_gtin_or_nothing(tail, head):
    for contents in (gs1.from_elements(head + tail), gs1.from_link(head + tail)):
        assert normal_gtin(contents.gtin or "") == contents.gtin and len(contents.expiry or "") in (0, 7, 10)


def test_a_code_blurred_over_six_modules_is_read_through_its_blur(analyzer):
    lens = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (27, 27)).astype(np.float32)
    light = cv2.filter2D((scene(printed("4006381333931", Format.EAN13, 4), 5) / 255) ** 2, -1, lens / lens.sum())
    assert [code.gtin for code in analyzer.barcodes((light**0.5 * 255).astype(np.uint8))] == ["4006381333931"]


def test_a_close_up_gets_few_tiles_and_keeps_the_small_code_beside_the_large(analyzer):
    image = np.full((2160, 3840, 3), 170, np.uint8)
    paste(image, opaque(printed("4006381333931", Format.EAN13, 13)), 150, 500)
    paste(image, opaque(printed("https://id.gs1.org/01/05012345678900", Format.QRCode, 8)), 2600, 900)
    task = BarcodeTask(locator := Counted(analyzer.task("barcode").locator), analyzer.task("barcode").reader)
    assert sorted(code.gtin for code in task(cv2.GaussianBlur(image, (0, 0), 2))) == ["4006381333931", "5012345678900"]
    assert locator.looks <= 3
