"""Other people's readers and networks, beside ours, on the same photos and one thread."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import zxingcpp

from edge_app.core.arrays import Image
from edge_app.core.boxes import crop
from edge_app.core.gtin import normal_gtin
from edge_app.core.images import read_image
from edge_app.features.expiry.scoring import letters
from edge_app.inference.manifest import ModelEntry, ModelFile
from edge_app.inference.model import Model
from tools.benchmarks.common import Rows, one_thread, photos, side_by_side
from tools.training.labels import Label, read_labels


def against_peers(data: Path, models: Path | None) -> Rows:
    os.environ["OMP_THREAD_LIMIT"] = "1"
    for part in (_barcodes, _dates, _networks):
        yield from part(data, models)
        yield ()


def _barcodes(data: Path, models: Path | None) -> Rows:
    from pyzbar import pyzbar

    ours, opencv = one_thread(models), cv2.barcode.BarcodeDetector()
    retail = [pyzbar.ZBarSymbol.EAN13, pyzbar.ZBarSymbol.EAN8, pyzbar.ZBarSymbol.UPCE]

    def zbar(image: Image) -> list[str]:
        found = pyzbar.decode(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), retail)
        return [_expanded(code.data.decode(), code.type == "UPCE") for code in found]

    def by_opencv(image: Image) -> list[str]:
        _, texts, kinds, _ = opencv.detectAndDecodeWithType(image)
        return [_expanded(text, kind == "UPC_E") for text, kind in zip(texts, kinds, strict=True) if text]

    readers: dict[str, Callable[[Image], list[str]]] = {
        "aisled": lambda image: [code.gtin for code in ours.barcodes(image)],
        "zxing-cpp": lambda image: [
            code.text for code in zxingcpp.read_barcodes(image, zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.EANUPC))
        ],
        "ZBar": zbar,
        "OpenCV": by_opencv,
    }
    yield "barcodes", "reader", "read rate", "wrong", "median ms"
    for name, labels in _barcode_sets(data).items():
        images, truths = (
            [read_image(one.image) for one in labels],
            [{code.gtin for code in one.barcodes or []} for one in labels],
        )
        for (reader, read), ms in zip(readers.items(), side_by_side([*readers.values()], images), strict=True):
            found = [{normal_gtin(text) or text for text in read(image)} for image in images]
            right = sum(len(one & truth) for one, truth in zip(found, truths, strict=True)) / sum(map(len, truths))
            wrong = sum(
                len(one - truth - set(label.also_visible))
                for one, truth, label in zip(found, truths, labels, strict=True)
            )
            yield name, reader, right, wrong, ms


def _barcode_sets(data: Path) -> dict[str, list[Label]]:
    every = {name: read_labels(data / "barcode" / name) for name in ("muenster", "quagga", "zxing")}
    sets = {name: [one for one in labels if one.split == "val"] for name, labels in every.items()}
    return sets | {
        "zxing at 240x240": [one for one in sets["zxing"] if read_image(one.image).shape[:2] == (240, 240)],
        "zxing out of focus": [one for one in every["zxing"] if one.image.name.startswith(("ean13-5", "upca-6"))],
    }


def _expanded(text: str, is_upce: bool) -> str:
    return zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.UPCE).text if is_upce else text


def _dates(data: Path, models: Path | None) -> Rows:
    import pytesseract
    from rapidocr_onnxruntime import RapidOCR

    ours, rapid = one_thread(models), RapidOCR(intra_op_num_threads=1, inter_op_num_threads=1)
    labels = [label for name in ("thai-retail", "mixed-world") for label in read_labels(data / "expiry" / name)]
    crops = [
        (crop(read_image(label.image), one.box, 0.05), one.text)
        for label in labels
        for one in label.dates or []
        if one.text
    ]
    readers = {
        "Tesseract": lambda image: pytesseract.image_to_string(cv2.resize(image, None, fx=2, fy=2), config="--psm 7"),
        "RapidOCR": lambda image: rapid(image, use_det=False)[0][0][0],
    }
    yield "dates", "true crops read", "median ms a photo"
    shares = {
        name: float(np.mean([letters(text) in letters(read(image)) for image, text in crops]))
        for name, read in readers.items()
    }
    own_ms, rapid_ms = side_by_side(
        [ours.dates, partial(rapid, use_det=True)], photos(data / "expiry/thai-retail", 35), 1
    )
    yield "aisled", "see evaluate", own_ms
    yield "RapidOCR", shares["RapidOCR"], rapid_ms
    yield "Tesseract", shares["Tesseract"]


def _networks(data: Path, models: Path | None) -> Rows:
    import torch
    from transformers import AutoModel

    from tools.conversion.convert import to_int8
    from tools.nets.edgelite import PaperEdgeLite

    torch.set_num_threads(1)
    ours, frame = one_thread(models), photos(data / "hazard/robot-corridor")[0]
    yield "networks", "aisled, ms", "peer", "ms"
    # Untrained: its time does not depend on its weights.
    content = to_int8(PaperEdgeLite(), np.stack([cv2.resize(frame, (224, 224))] * 2))
    paper = Model(content, ModelEntry(cpu=ModelFile(file="paper.tflite", sha256=""), size_wh=(224, 224), thresholds={}))
    own, peer = side_by_side([ours.hazards, lambda image: paper([image])], [frame], 50)
    yield "a floor frame", own, "the paper's EdgeLite, int8", peer
    dino, pixels = AutoModel.from_pretrained("facebook/dinov2-small").bfloat16(), torch.rand(1, 3, 224, 224).bfloat16()
    with torch.no_grad():  # ten crops at a time, as on a shelf
        own, peer = side_by_side(
            [ours.task("shelf").embedder.describe, lambda _: dino(pixels)], [[frame[:160, :110]] * 10], 20
        )
    yield "one crop", own / 10, "DINOv2-small, bf16", peer
