"""A daemon's library: missing vectors are made in the background, and crops are blended into their product."""

import shutil
import sqlite3
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_app.catalog import library as library_module
from edge_app.catalog.embed import Embedder, unit
from edge_app.catalog.library import DESCRIBED_FILE, Library
from edge_app.catalog.references import CROP_HANDICAP, Picture, references_of, vectors_of
from edge_app.catalog.sources import Source
from edge_app.catalog.store import FORMAT, Description, Item, open_catalog
from edge_app.core.boxes import crop
from edge_app.core.images import encode
from edge_app.render.sample_store import sku_of

RELEASED = Path(__file__).parents[1] / "released/f3cb25f/sample.catalog"


class Desk:
    """Runs background jobs when the test says so."""

    def __init__(self):
        self.jobs, self.changes = [], 0

    def ask(self, work, then):
        self.jobs.append((job := Future(), work, then))
        return job

    def changed(self):
        self.changes += 1

    def run(self, library, most=100):
        library.catch_up(self.ask, self.changed)
        for _ in range(most):
            if self.jobs:
                _, work, then = self.jobs.pop(0)
                then(work())


def renamed(embedder, name, role="quick"):
    """Another embedder, as far as a catalogue can tell."""
    other = Embedder(embedder.network)
    other.name, other.role = name, role
    return other


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setattr(library_module, "FEW", 2)
    return shutil.copy(RELEASED, tmp_path / "old.catalog")


def test_a_daemon_starts_at_once_on_format_1_catches_up_and_never_writes_to_it(old, embedder, tmp_path):
    def start():
        return Library(renamed(embedder, "new"), old, tmp_path / "added.catalog", renamed(embedder, "slow", "expert"))

    library, desk = start(), Desk()
    quick, expert = library.index(), library.index(role="expert")
    assert (library.picture_count, len(library.by_gtin), len(quick), len(expert)) == (12, 12, 0, 0)
    desk.run(library, most=1)
    assert (len(quick), desk.changes) == (0, 0), "with half of the products, packs would get wrong names"
    desk.run(library, most=6)
    assert (len(quick), len(expert), desk.changes) == (12, 0, 1)

    library, desk = start(), Desk()
    assert (len(library.waiting["quick"]), len(library.waiting["expert"])) == (0, 7)
    desk.run(library)
    assert len(library.index(role="expert")) == 12 and old.read_bytes() == RELEASED.read_bytes()

    (tmp_path / DESCRIBED_FILE).write_text("damaged" * 999)
    assert len(start().waiting["quick"]) == 12


def test_a_dropped_job_and_a_change_meanwhile_do_not_stop_the_catching_up(old, embedder, tmp_path):
    library, desk = Library(renamed(embedder, "new"), old, tmp_path / "added.catalog"), Desk()
    desk.run(library, most=0)
    desk.jobs.pop()[0].cancel()
    desk.run(library, most=0)
    library.remove(sku_of(0))
    desk.run(library)
    assert len(library.index()) == 11


def test_a_desktop_upgrades_format_1_in_place_and_loses_nothing(old, embedder):
    with open_catalog(old) as before:
        links, cutouts = before.links(), [before.cutout(digest) for _, digest in before.links()]
    assert old.read_bytes() == RELEASED.read_bytes()
    assert len(Library(renamed(embedder, "new"), old).index()) == 12
    with open_catalog(old) as after, closing(sqlite3.connect(old)) as db:
        assert (after.links(), [after.cutout(digest) for _, digest in links], after.stale("new")) == (
            links,
            cutouts,
            [],
        )
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_a_crop_of_the_shelf_joins_its_product_and_the_expert_stays_in_use(catalog, embedder, store, tmp_path):
    library, desk = Library(embedder, catalog, tmp_path / "added.catalog", renamed(embedder, "slow", "expert")), Desk()
    desk.run(library)
    pack = crop(store.shelf(), store.facing(4, 0))
    seen, index = embedder.describe([pack]).vectors, library.index()
    before = index.search(seen, 1)[1][0, 0]
    library.add(Source(Item(sku_of(4)), encode(pack, ".png")))
    assert (library.picture_count, len(index), len(library.index(role="expert"))) == (13, 12, 12)
    (label,), (after,) = (found[0] for found in index.search(seen, 1))
    assert index.references[label].item.name and after / CROP_HANDICAP > before


def picture(name, vector, outlined, added_on_device=False):
    stored = unit(np.array(vector, float)).astype("<f2").tobytes()
    return Picture(Description(name, "quick", "any", 1, outlined, stored, name.encode()), added_on_device)


@pytest.mark.parametrize(
    ("pictures", "cells"),
    [
        ([("front", (1, 0), True), ("back", (0, 1), True), ("crop", (1, 3), False)], [("front",), ("back", "crop")]),
        ([("crop", (1, 1), False), ("studio", (1, 0), True)], [("studio", "crop")]),
        ([("box", (1, 0), False), ("crop", (1, 1), False)], [("box", "crop")]),
        ([("offer", (1, 0), False, True), ("again", (1, 1), False, True)], [("", "offer", "again")]),
        ([("old", (1, 0), None), ("older", (1, 1), None)], [("old",), ("older",)]),
    ],
)
def test_which_pictures_are_blended(pictures, cells):
    references = references_of(Item("1"), [picture(*one) for one in pictures])
    assert [tuple(map(bytes.decode, (one.local, *one.crop_locals))) for one in references] == cells
    lengths = np.linalg.norm(vectors_of(references), axis=1)
    assert lengths == pytest.approx([CROP_HANDICAP if len(one) > 1 else 1 for one in cells], abs=0.01)
