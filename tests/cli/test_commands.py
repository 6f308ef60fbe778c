import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

from edge_app.core.boxes import crop
from edge_app.core.images import encode, to_bgr
from edge_app.core.scoring import average_precision
from edge_app.render.sample_store import SPILL_BOX, gtin_of, sku_of, write_video
from tests.support import Scene, aisled, camera, data, json_lines, write_config


def saved(path, image):
    path.write_bytes(encode(image, path.suffix))
    return path


def test_one_bad_image_does_not_lose_the_rest(tmp_path, store):
    (bad := tmp_path / "bad.jpg").write_text("no picture")
    paths = [saved(tmp_path / "z.jpg", store.floor(SPILL_BOX)), bad, saved(tmp_path / "a.png", store.floor())]
    result = aisled("analyze", "--task", "hazard", "--json", "--draw", tmp_path, *paths, ok=False)
    first, second, third = json_lines(result)
    assert [line["image"] for line in (first, second, third)] == list(map(str, paths))
    assert first["hazards"][0]["kind"] == "spill" and "error" in second and third["hazards"] == []
    assert result.stderr.count("Error") == 1 and "bad.jpg" in result.stderr
    assert (tmp_path / "z-2.jpg").exists() and paths[0].read_bytes() == encode(store.floor(SPILL_BOX))


def test_products_whole_and_cropped_whatever_the_threads(tmp_path, store, catalog):
    shelf = ["analyze", "--task", "shelf", "--catalog", catalog, "--json"]
    one, two = (
        json_lines(aisled(*shelf, "--threads", n, saved(tmp_path / "bay.png", store.shelf())))[0]["products"]
        for n in (1, 2)
    )
    assert one == two and len(one) == 36 and len(one[0]["candidates"]) == 5
    (line,) = json_lines(aisled(*shelf, "--crop", saved(tmp_path / "pack.png", to_bgr(store.packs[3]))))
    assert [product["sku"] for product in line["products"]] == [sku_of(3)]


def test_tables_of_a_video_and_of_a_folder(tmp_path, store, catalog):
    write_video(video := tmp_path / "counter.avi", [store.back(1, "EXP 03/04/27")] * 2)
    assert (
        aisled("analyze", "--task", "barcode", "--catalog", catalog, video).stdout.count(f"{gtin_of(1)}  EAN13  KRUNO")
        == 2
    )
    assert "2027-03-04  expiry" in aisled("analyze", "--task", "expiry", "--date-order", "mdy", tmp_path).stdout


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (4000, 3), (480, 640)])
def test_a_blank_image_of_any_shape_has_nothing_in_it(analyzer, shape):
    image = np.full(shape, 128, np.uint8)
    assert (
        analyzer.hazards(image) == analyzer.products(image) == analyzer.barcodes(image) == analyzer.dates(image) == []
    )


def test_evaluate_counts_what_is_wrong(tmp_path, store):
    store.write_catalog(tmp_path)
    saved(tmp_path / "bay.png", store.shelf())
    products = [{"box": store.facing(n, k), "sku": sku_of(n if n else 1)} for n in range(12) for k in range(3)]
    (tmp_path / "labels.jsonl").write_text(json.dumps({"image": "bay.png", "products": products}))
    (scores,) = json_lines(aisled("evaluate", "--task", "shelf", "--json", tmp_path))
    assert scores == {"photos": 1, "ap50": 1, "top1": 0.917, "product_recall": 0.917, "name_precision": 0.917}
    assert average_precision([(0.9, True), (0.8, False), (0.7, True)], 4) == pytest.approx((1 + 2 / 3) / 4)


@pytest.mark.parametrize(
    ("task", "name", "least", "most"),
    [
        (
            "shelf",
            "shelf/rimi-snacks",
            {"ap50": 0.85, "top1": 0.88, "product_recall": 0.69, "name_precision": 0.96},
            {},
        ),
        ("shelf", "shelf/sku110k", {"ap50": 0.75}, {}),
        ("shelf", "shelf/thai-gaps", {"gap_recall": 0.75, "gap_precision": 0.9}, {}),
        ("hazard", "hazard/robot-corridor", {"balanced_accuracy": 0.7}, {}),
        ("barcode", "barcode/muenster", {"read_rate": 0.97}, {"wrong_reads": 0}),
        ("barcode", "barcode/quagga", {"read_rate": 0.94}, {"wrong_reads": 0}),
        ("barcode", "barcode/negatives", {}, {"wrong_reads": 0}),
        ("barcode", "shelf/sku110k", {}, {"wrong_reads": 0}),
        (
            "price",
            "price/lenta-robot",
            {"labels_found": 0.89, "label_precision": 0.89, "whole_units_right": 0.87},
            {"whole_units_wrong": 0.02},
        ),
        ("expiry", "expiry/thai-retail", {"dates_right": 0.9}, {"dates_wrong": 0}),
    ],
)
@pytest.mark.slow
def test_accuracy_on_real_photos_holds(task, name, least, most):
    (scores,) = json_lines(aisled("evaluate", "--task", task, "--date-order", "dmy", "--json", data(name)))
    assert all(scores[key] >= value for key, value in least.items()), scores
    assert all(scores[key] <= value for key, value in most.items()), scores


def test_doctor_passes_a_sound_device_and_names_each_fault(tmp_path, store, catalog, broker):
    zones = [{"name": "Dairy", "polygon": [[0.1, 0.5], [0.9, 0.5], [0.5, 0.9]]}]
    cameras = [Scene(tmp_path / "good", store.floor()).camera(zones=zones, rate=0.1)]
    report = aisled("doctor", "--config", write_config(tmp_path, cameras, broker.url), "--frames", tmp_path).stdout
    assert "passes messages" in report and "of this board" in report and (tmp_path / "floor.jpg").exists()
    assert re.search(r"cameras like floor: \d+, limited by", report) and re.search(r"shelf cameras: fixed \d+", report)
    (tmp_path / "broken.catalog").write_text("not a catalogue, though long enough to be read as one")
    cameras = [Scene(tmp_path / "dark", store.floor() // 20).camera("shelf"), camera("/dev/video99", name="usb")]
    broker.__exit__()
    report = aisled(
        "doctor",
        "--config",
        write_config(tmp_path, cameras, broker.url, catalog="broken.catalog"),
        "--frames",
        tmp_path,
        ok=False,
    ).stdout
    assert [line[6:20].strip() for line in report.splitlines() if line.startswith("FAIL")] == [
        "camera floor",
        "camera usb",
        "broker",
        "models",
    ]


def test_bench_names_every_stage():
    (timings,) = json_lines(aisled("bench", "--seconds", 0, "--json"))
    assert sorted(timings["shelf"]["stages"]) == ["detector", "embedder", "rest"]
    assert {task: one["findings"] for task, one in timings.items()} == {
        "hazard": 1,
        "shelf": 36,
        "barcode": 1,
        "expiry": 1,
        "price": 6,
    }


def test_help_loads_nothing_heavy_and_the_device_side_never_needs_the_desktop():
    script = """
import importlib, pkgutil, sys, edge_app.cli
assert not {"numpy", "cv2", "pydantic"} & set(sys.modules)
for module in pkgutil.walk_packages(edge_app.__path__, "edge_app."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
assert not {"tools", "torch", "tensorflow"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("margin", [0.08, 0.3])
def test_a_pack_that_fills_most_of_the_frame_is_found(analyzer, store, margin):
    close_up = cv2.resize(crop(store.shelf(), store.facing(1, 1), margin), None, fx=5, fy=5)
    assert analyzer.products(close_up)[0].sku == sku_of(1)
