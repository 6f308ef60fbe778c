import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app import Analyzer
from edge_app.catalog.build import add_references
from edge_app.catalog.embed import Descriptions, unit
from edge_app.catalog.sources import Source
from edge_app.catalog.store import Item, open_catalog
from edge_app.core.boxes import as_xyxy, crop
from edge_app.core.images import encode, resize
from edge_app.features.shelf.looks import CROWDED_SAME_RUN, MOST_RUNS, SAME_RUN, Look, runs_of
from edge_app.features.shelf.naming import EXPERT_RULE, QuickRule, scores_of
from edge_app.render.sample_store import sku_of


def read(analyzer, image, *boxes):
    return analyzer.task("shelf").read(image, as_xyxy(boxes), np.ones(len(boxes)))


def with_twin(catalog, folder, embedder, pack):
    with open_catalog(path := shutil.copy(catalog, folder / "twins.catalog"), change=True) as opened:
        add_references(opened, [Source(Item("twin"), encode(pack, ".png"))], embedder)
    return Analyzer(path, threads=1)


def test_two_products_that_look_the_same_are_both_candidates_and_neither_is_named(
    analyzer, catalog, embedder, store, tmp_path
):
    (alone,) = read(analyzer, shelf := store.shelf(), store.facing(4, 1))
    assert alone.sku == sku_of(4) and alone.candidates[0].score > 0.9
    (product,) = read(with_twin(catalog, tmp_path, embedder, store.packs[4]), shelf, store.facing(4, 1))
    assert product.sku is None and {one.sku for one in product.candidates[:2]} == {sku_of(4), "twin"}
    assert all(0.3 < one.score < 0.7 for one in product.candidates[:2])


def test_shape_tells_a_tall_pack_from_a_squat_one_with_the_same_print(catalog, embedder, store, tmp_path):
    height, width = store.packs[4].shape[:2]
    analyzer = with_twin(catalog, tmp_path, embedder, resize(store.packs[4], (width // 2, height)))
    x0, y0, x1, y1 = store.facing(4, 1)
    (squat,) = read(analyzer, store.shelf(), (x0, y0, x1, y1))
    (tall,) = read(analyzer, cv2.resize(store.shelf(), None, fx=1, fy=2), (x0, 2 * y0, x1, 2 * y1))
    assert (squat.candidates[0].sku, tall.candidates[0].sku) == (sku_of(4), "twin")


@pytest.mark.parametrize("quarter_turns", [1, 3])
def test_a_pack_that_lies_on_its_side_is_named(analyzer, store, quarter_turns):
    tall = [n for n in range(12) if store.packs[n].shape[0] > 1.5 * store.packs[n].shape[1]]
    shelf, found = store.shelf(), []
    for product in tall:
        lying = np.pad(np.rot90(crop(shelf, store.facing(product, 1)), quarter_turns), ((9, 9), (9, 9), (0, 0)))
        found += read(analyzer, lying, (9, 9, lying.shape[1] - 9, lying.shape[0] - 9))
    assert [one.candidates[0].sku for one in found] == list(map(sku_of, tall)) != []
    assert all(one.candidates[0].score >= 0.6 for one in found) and sum(not one.sku for one in found) <= 1


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=4), st.sampled_from([EXPERT_RULE, QuickRule()]))
def test_scores_are_chances_and_one_more_rival_never_raises_one(similarities, rule):
    ranked = np.array([sorted(similarities, reverse=True)])
    scores, with_a_twin = scores_of(ranked, rule)[0], scores_of(np.hstack([ranked[:, :1], ranked]), rule)[0]
    assert scores.min() >= 0 and scores.sum() <= 1 + 1e-9 and (np.diff(scores) <= 0).all()
    assert with_a_twin[0] <= scores[0] and with_a_twin[0] < rule.least_score


def facing(place, vector, size=100):
    seen = Descriptions(unit(np.array([vector], np.float32)), np.zeros((1, 1, 1)))
    return Look((place * 100, 0, place * 100 + size, size), 1, seen)


def test_a_run_is_adjoining_packs_of_one_look_and_size_led_by_the_clearest():
    looks = [
        facing(0, (1, 0.3, 0)),
        facing(1, (1, 0, 0)),
        facing(2, (1, -0.3, 0)),
        facing(3, (0, 0, 1)),  # another product
        facing(4, (0, 0, 1), size=60),  # and its smaller size
        facing(9, (1, 0, 0)),  # too far from the first three
    ]
    runs = [[looks.index(look) for look in run] for run in runs_of(looks)]
    assert sorted((run[0], len(run)) for run in runs) == [(1, 3), (3, 1), (4, 1), (5, 1)]


def test_runs_grow_looser_only_to_keep_a_crowded_bay_within_its_budget():
    cosine = (SAME_RUN + CROWDED_SAME_RUN) / 2
    own = np.eye(150) * np.sqrt(1 - cosine)
    looks = [facing(place, [np.sqrt(cosine), *own[place]]) for place in range(150)]
    assert (len(runs_of(looks[:50])), len(runs_of(looks))) == (50, MOST_RUNS)


def test_the_thresholds_of_a_released_bundle_still_make_a_rule():
    rule = QuickRule.of({"similarity": 0.47, "ratio": 0.89, "local_weight": 0.25, "alike": 0.92})
    assert rule == replace(QuickRule(), local_weight=0.25)
