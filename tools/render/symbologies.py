"""Every symbology that the barcode task reads, with contents as stores have them and the answer for each."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import zxingcpp
from numpy.random import Generator

from edge_app.core.arrays import Array
from edge_app.core.gtin import check_digit, normal_gtin
from edge_app.render.paint import pick

Format = zxingcpp.BarcodeFormat
FORMATS = {
    "EAN-13": Format.EAN13,
    "UPC-A": Format.UPCA,
    "EAN-8": Format.EAN8,
    "UPC-E": Format.UPCE,
    "ITF-14": Format.ITF,
    "GS1-128": Format.Code128,
    "DataBar": Format.DataBarOmni,
    "DataBar Limited": Format.DataBarLtd,
    "DataBar Stacked": Format.DataBarStk,
    "DataBar Stacked Omni": Format.DataBarStkOmni,
    "DataBar Expanded": Format.DataBarExp,
    "DataBar Expanded Stacked": Format.DataBarExpStk,
    "DataMatrix": Format.DataMatrix,
    "QR Digital Link": Format.QRCode,
}
RETAIL = ("EAN-13", "UPC-A", "EAN-8", "UPC-E")
MATRIX = ("DataMatrix", "QR Digital Link")
WITH_FIELDS = ("GS1-128", "DataBar Expanded", "DataBar Expanded Stacked", *MATRIX)


@dataclass(frozen=True)
class Symbol:
    """A code as a grid of square modules, 1 for ink, and what it holds."""

    modules: Array
    gtin: str
    expiry: str | None = None
    batch: str | None = None


def digits(rng: Generator, count: int) -> str:
    """Real codes have more zeros and runs than chance gives."""
    values = rng.integers(0, 10, count)
    if rng.random() < 0.3:
        values[rng.random(count) < 0.4] = 0
    return "".join(map(str, values))


def modules_of(text: str, form: zxingcpp.BarcodeFormat, **options: object) -> Array:
    code = zxingcpp.create_barcode(text, form, **options)
    return (np.array(code.to_image(add_quiet_zones=False)) < 128).astype(np.float32)


def _bars(rng: Generator, modules: Array, least: float, most: float) -> Array:
    """One row of bars, from `least` to `most` times as high as it is long."""
    row = np.trim_zeros(modules[2])
    return np.tile(row, (int(len(row) * rng.uniform(least, most)), 1))


def _with_fields(rng: Generator, name: str, gtin: str) -> Symbol:
    day = date(2026, 1, 1) + timedelta(int(rng.integers(2000)))
    batch = pick(rng, ["", "L", "AB"]) + digits(rng, int(rng.integers(3, 7))) if rng.random() < 0.5 else None
    dated = f"{pick(rng, [15, 16, 17, 17])}", day.strftime("%y%m%d")
    if name == "QR Digital Link":
        path = f"/01/{gtin}" + (f"/10/{batch}" if batch else "")
        modules = modules_of(f"https://example.com{path}?{'='.join(dated)}", Format.QRCode)
    else:
        weight = f"(3103)00{digits(rng, 4)}" if not batch and rng.random() < 0.6 else ""
        text = f"(01){gtin}{weight}({dated[0]}){dated[1]}" + (f"(10){batch}" if batch else "")
        shapes: dict[str, dict[str, object]] = {
            "DataBar Expanded Stacked": {"columns": pick(rng, [1, 2, 2, 2, 3, 4])},
            "DataMatrix": {"force_square": rng.random() < 0.8},
        }
        modules = modules_of(text, FORMATS[name], gs1=True, **shapes.get(name, {}))
        if name in ("GS1-128", "DataBar Expanded"):
            modules = _bars(rng, modules, 0.1, 0.3)
    return Symbol(modules, normal_gtin(gtin) or "", day.isoformat(), batch)


def random_symbol(rng: Generator, name: str) -> Symbol:
    if name in RETAIL:
        if name == "UPC-E":
            # Its rules on where zeros may stand hold if the third to fifth digits are 3 or more.
            text = f"0{digits(rng, 2)}{''.join(map(str, rng.integers(3, 10, 3)))}{digits(rng, 1)}"
        else:
            text = f"{rng.integers(3, 10)}" + digits(rng, {"EAN-13": 11, "UPC-A": 10, "EAN-8": 6}[name])
        gtin = zxingcpp.create_barcode(text, FORMATS[name]).text
        tallest = 1.9 if name == "UPC-E" else 1.5
        bars = _bars(rng, modules_of(text, FORMATS[name]), 0.25, tallest)
        return Symbol(bars, gtin.zfill(8 if name == "EAN-8" else 13))
    level = rng.integers(1, 9) if name == "ITF-14" else pick(rng, [0, 0, 0, 1])
    body = f"{level}{rng.integers(1, 10)}{digits(rng, 11)}"
    gtin = body + check_digit(body)
    if name in WITH_FIELDS:
        return _with_fields(rng, name, gtin)
    modules = modules_of(gtin if name == "ITF-14" else body, FORMATS[name])
    if "Stacked" not in name:
        modules = _bars(rng, modules, 0.14, 0.35)
    return Symbol(modules, normal_gtin(gtin) or "")


def with_bearer_bars(rng: Generator, ink: Array, module_px: int) -> Array:
    """ITF-14's frame, or its bars above and below, around a quiet zone of ten modules."""
    thick = module_px * int(rng.integers(2, 7))
    quiet = np.pad(ink, ((0, 0), (10 * module_px,) * 2))
    return np.pad(quiet, ((thick, thick), (thick * pick(rng, [0, 1]),) * 2), constant_values=ink.max())
