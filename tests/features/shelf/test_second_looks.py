"""The expert in the shelf trackers. The quick embedder is made to doubt every pack."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_app import Analyzer
from edge_app.catalog import embed, library
from edge_app.catalog.build import build_catalog
from edge_app.catalog.expert_embed import ExpertEmbedder
from edge_app.catalog.sources import read_sources
from edge_app.features.shelf import task
from edge_app.features.shelf.naming import QuickRule
from edge_app.render.sample_store import FACINGS, sku_of
from tests.support import aisled, data, json_lines

ROW = {sku_of(product): FACINGS for product in range(4)}
TOP_ROW = np.s_[:176]


@pytest.fixture(scope="module")
def row_catalog(catalog_csv, embedder, expert, tmp_path_factory):
    path = tmp_path_factory.mktemp("row") / "row.catalog"
    build_catalog(read_sources(catalog_csv)[:4], path, embedder, ExpertEmbedder(expert))
    return path


@pytest.fixture
def studied(with_expert, monkeypatch):
    """The crops that the expert is given."""
    crops, study = [], task.ShelfTask.study
    monkeypatch.setattr(QuickRule, "of", lambda _: QuickRule(listed_from=9))
    monkeypatch.setattr(task.ShelfTask, "study", lambda self, crop: crops.append(crop) or study(self, crop))
    return crops


def top_row(store, **changes):
    image = store.shelf(sold_out=range(4, 12))
    image[TOP_ROW] = store.shelf(**changes)[TOP_ROW]
    return image


@pytest.mark.slow
def test_a_photo_gets_one_look_a_run_and_none_when_the_quick_name_is_sure(row_catalog, store, studied):
    analyzer = Analyzer(row_catalog, threads=1)
    assert sorted(one.sku for one in analyzer.products(top_row(store))) == sorted([*ROW] * FACINGS)
    assert 4 <= len(studied) < 8
    studied.clear()
    analyzer.task("shelf").quick_rule = QuickRule(listed_from=0)
    assert {one.sku for one in analyzer.products(top_row(store))} == ROW.keys() and not studied


def test_a_fixed_camera_answers_first_corrects_once_and_remembers(rig, row_catalog, store, studied):
    shelf = rig("shelf", config={"catalog": row_catalog})
    quick, corrected = shelf.show(full := top_row(store), 1)
    assert (quick["facings"], corrected["facings"]) == ({}, ROW)
    assert all(one["name_score"] > 0.9 for one in corrected["products"])
    studied.clear()
    assert shelf.show(full, 20) + shelf.show(cv2.convertScaleAbs(full, alpha=0.7), 20) == [] and not studied
    swapped = top_row(store, order=[1, 0, *range(2, 12)])
    assert shelf.show(swapped, 5)[-1]["facings"] == ROW and 2 <= len(studied) < 4


def test_a_moving_camera_shows_the_expert_the_sharpest_view_and_reports_after_its_last_frame(
    rig, row_catalog, store, studied
):
    shelf, sharp = rig("shelf", mount="moving", config={"catalog": row_catalog}), top_row(store)
    assert shelf.show(cv2.blur(sharp, (5, 1)), 1) + shelf.show(sharp, 1) == [] and not studied
    (event,) = [one for one in shelf.show(None, 30) if one["type"] == "shelf"]
    assert event["facings"] == ROW and event["time"].startswith("2027-01-10T12:00:01")
    assert all(cv2.matchTemplate(sharp, crop, cv2.TM_SQDIFF_NORMED).min() < 1e-4 for crop in studied)


@pytest.mark.parametrize("mount", ["fixed", "moving"])
def test_no_shelf_is_reported_as_unknown_while_an_old_catalogue_is_embedded(rig, store, monkeypatch, mount):
    monkeypatch.setattr(library, "FEW", 0)
    monkeypatch.setattr(embed, "RECIPE", "newer")
    old = Path(__file__).parents[2] / "released/f3cb25f/sample.catalog"
    shelf = rig("shelf", mount=mount, config={"catalog": old, "alerts": {"offer_after_s": 0}})
    (tracker,) = [runner.tracker for runner in shelf.pipeline.runners]
    assert "embedded" in tracker.problems()[0]
    (event,) = shelf.show(store.shelf(), 2)
    assert not tracker.problems()
    assert len(event["facings"]) == 12 and not [topic for topic in shelf.retained if topic.startswith("offers")]


@pytest.mark.slow
def test_the_expert_keeps_its_accuracy_on_real_shelves(with_expert):
    (scores,) = json_lines(aisled("evaluate", "--task", "shelf", "--json", data("shelf/rimi-snacks")))
    assert scores["top1"] >= 0.94 and scores["product_recall"] >= 0.8 and scores["name_precision"] >= 0.94
