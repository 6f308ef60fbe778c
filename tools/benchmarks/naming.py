"""How well packs are named on true boxes: what each kind of evidence adds, what scores mean, and crops of a shelf."""

from dataclasses import replace
from itertools import product as combinations
from pathlib import Path

import numpy as np

from edge_app.catalog.sources import Source
from edge_app.catalog.store import Item
from edge_app.core.arrays import Array
from edge_app.core.boxes import crop
from edge_app.core.images import encode
from edge_app.features.shelf.naming import CANDIDATES, EXPERT_RULE, Rule, scores_of
from tools.benchmarks.checks import (
    SMALL_CATALOGUE,
    Check,
    Named,
    cartons,
    every_check,
    figures,
    rimi,
    spare_sources,
    store_of,
)
from tools.benchmarks.common import Rows

MODES = {"quick": False, "expert": True}
UNLISTED_WEIGHT = 0.1
"""Scores are fitted for a store in which there is one unlisted pack for every ten listed ones."""
SCORE_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1.01)


def refinements(data: Path, models: Path | None) -> Rows:
    checks, spare = every_check(data), spare_sources(data)[:SMALL_CATALOGUE]
    yield "top-1 with 320 references", *(check.name for check in checks)
    with store_of(checks, spare, models) as store:
        for name, with_expert, changes in (
            ("quick cosine alone", False, {"local_weight": 0, "shape_weight": 0, "neighbour_weight": 0}),
            ("with its cells", False, {"shape_weight": 0, "neighbour_weight": 0}),
            ("with shape", False, {"neighbour_weight": 0}),
            ("with neighbours: as shipped without the expert", False, {}),
            ("as shipped with the expert", True, {}),
        ):
            tasks = [store.task(check, with_expert, spare, SMALL_CATALOGUE) for check in checks]
            for task in tasks:
                task.quick_rule = replace(task.quick_rule, **changes)
            yield name, *(figures(check.read(task))[0] for check, task in zip(checks, tasks, strict=True))


def _similarities(named: Named, left_out: bool) -> tuple[Array, Array]:
    """Each pack's best similarities, and which of them are right. `left_out` takes its own product away."""
    similarities, right = np.full((len(named), CANDIDATES), -np.inf), np.zeros((len(named), CANDIDATES), bool)
    for pack, (product, truth) in enumerate(named):
        kept = [one for one in product.candidates if not (left_out and truth.accepts(one.sku))]
        similarities[pack, : len(kept)] = [one.similarity for one in kept]
        right[pack, : len(kept)] = [truth.accepts(one.sku) for one in kept]
    return similarities, right


def fitted_rule(named: Named) -> Rule:
    """The temperature and the curve for being listed that make the best candidates' scores likeliest."""
    (listed, right), (unlisted, _) = _similarities(named, False), _similarities(named, True)

    def surprise(rule: Rule) -> float:
        scores, strays = (scores_of(one, rule)[:, 0].clip(1e-3, 1 - 1e-3) for one in (listed, unlisted))
        own = np.log(np.where(right[:, 0], scores, 1 - scores)).sum()
        return float(-own - UNLISTED_WEIGHT * np.log(1 - strays).sum())

    grid = combinations(np.arange(0.012, 0.06, 0.003), np.arange(0.1, 0.5, 0.02), np.arange(0.03, 0.13, 0.015))
    rules = [replace(EXPERT_RULE, temperature=one, listed_from=two, listed_spread=three) for one, two, three in grid]
    return min(rules, key=surprise)


def _share_right_by_score(named: Named) -> list[float | None]:
    best = [(product.candidates[0], truth) for product, truth in named]
    bands = np.digitize([one.score for one, _ in best], SCORE_BANDS[1:])
    right = np.array([truth.accepts(one.sku) for one, truth in best])
    return [float(right[bands == band].mean()) if band in bands else None for band in range(len(SCORE_BANDS) - 1)]


def calibration(data: Path, models: Path | None) -> Rows:
    checks, spare = every_check(data), spare_sources(data)
    sizes = {"its own": 0, "320": SMALL_CATALOGUE, "all spare": len(spare) + SMALL_CATALOGUE}
    named: dict[tuple[str, str], Named] = {key: [] for key in combinations(MODES, sizes)}
    yield "set", "embedders", "catalogue", "top-1", "named rightly", "name precision", "left out, kept unknown"
    with store_of(checks, spare, models) as store:
        for check, mode, size in combinations(checks, MODES, sizes):
            task = store.task(check, MODES[mode], spare, sizes[size])
            task.beyond_doubt = np.inf  # so that one rule gives all the scores
            named[mode, size] += (found := check.read(task))
            rule = task.expert_rule if MODES[mode] else task.quick_rule
            kept_unknown = scores_of(_similarities(found, left_out=True)[0], rule)[:, 0] < rule.least_score
            yield check.name, mode, len(task.index), *figures(found), float(kept_unknown.mean())
    yield ()
    yield "right, by score from", "catalogue", *SCORE_BANDS[:-1]
    for (mode, size), found in named.items():
        yield mode, size, *_share_right_by_score(found)
    yield ()
    yield "fitted", "temperature", "listed_from", "listed_spread"
    for mode in MODES:
        rule = fitted_rule([pair for size in sizes for pair in named[mode, size]])
        yield mode, rule.temperature, rule.listed_from, rule.listed_spread


def _one_crop_each(check: Check) -> list[Source]:
    """Of each product, the largest crop, as a technician would choose."""
    crops = [(truth, crop(image, truth.box)) for image, truths in check.photos for truth in truths]
    largest = {truth.sku: pack for truth, pack in sorted(crops, key=lambda pair: pair[1].size) if truth.sku}
    return [Source(Item(sku), encode(pack, ".png")) for sku, pack in largest.items()]


def _halves(check: Check) -> tuple[Check, Check]:
    return replace(check, name="every other photo", photos=check.photos[::2]), replace(check, photos=check.photos[1::2])


def shelf_crops(data: Path, models: Path | None) -> Rows:
    snacks, harder, held = rimi(data, "rimi-snacks"), rimi(data, "rimi-harder"), cartons(data)
    yield "crops from", "top-1 on", "quick", "quick, with crops", "expert", "expert, with crops"
    for giver, check in ((snacks, harder), (harder, snacks), _halves(harder), _halves(held)):
        with store_of([check], [], models) as plain, store_of([check], _one_crop_each(giver), models) as helped:
            tasks = [store.task(check, with_expert) for with_expert in MODES.values() for store in (plain, helped)]
            yield giver.name, check.name, *(figures(check.read(task))[0] for task in tasks)
