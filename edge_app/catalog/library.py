"""The references that a running program searches: a catalogue, and the changes made on the device on top of it."""

import os
import shutil
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_app.catalog.build import add_references, refresh
from edge_app.catalog.embed import Embedder
from edge_app.catalog.index import Index
from edge_app.catalog.sources import Source
from edge_app.catalog.store import Item, Reference, by_gtin, open_catalog, vectors_of
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of


@dataclass(frozen=True)
class Scope:
    """The part of the catalogue that one camera can see; all of it when both sets are empty."""

    categories: frozenset[str] = frozenset()
    skus: frozenset[str] = frozenset()

    def holds(self, item: Item) -> bool:
        if not (self.categories or self.skus) or item.sku in self.skus:
            return True
        return any(_folded(item.category or "").startswith(_folded(wanted)) for wanted in self.categories)


def _folded(category: str) -> str:
    """Ends in a slash, so that `Dairy` holds `dairy/milk` but not `dairy-free`."""
    return unicodedata.normalize("NFKC", category).casefold().strip(" ./") + "/"


EVERYTHING = Scope()


class Library:
    """`changes` is a second catalogue file, so that what was added on a device outlives a new `path`."""

    def __init__(self, embedder: Embedder, path: Path | None, changes: Path | None = None):
        self.embedder, self._path, self._changes = embedder, path, changes
        self.version = 0
        """Rises with each change of the references."""
        self.references: list[Reference] = []
        self.by_gtin: dict[str, Item] = {}
        self._indexes: dict[Scope, Index] = {}
        self._stamps: list[tuple[int, int] | None] | None = None
        self.reload()

    def _stamp(self) -> list[tuple[int, int] | None]:
        stats = [path.stat() if path and path.exists() else None for path in (self._path, self._changes)]
        return [stat and (stat.st_ino, stat.st_mtime_ns) for stat in stats]

    def _read(self, path: Path) -> tuple[list[Reference], set[str]]:
        with open_catalog(path) as catalog:
            refresh(catalog, self.embedder)
            return catalog.references(), catalog.hidden()

    def _usable(self, path: Path) -> Path:
        """A read-only catalogue from another embedder is copied beside `changes`, where it can be embedded again."""
        if not self._changes or os.access(path, os.W_OK):
            return path
        with open_catalog(path) as catalog:
            if not catalog.stale(self.embedder.name):
                return path
        copy = self._changes.with_name(f"copy-{sha256_of(path)[:16]}.catalog")
        if not copy.exists():
            for old in copy.parent.glob("copy-*"):
                old.unlink()
            shutil.copyfile(path, copy.with_suffix(".part")).replace(copy)
        return copy

    def reload(self, force: bool = False) -> None:
        """Follow the files if they have changed. After an error the references in use stay."""
        stamps = self._stamp()
        if stamps == self._stamps and not force:
            return
        self._stamps = stamps
        base = self._read(self._usable(self._path))[0] if self._path else []
        added, hidden = self._read(self._changes) if self._changes and self._changes.exists() else ([], set())
        items = {one.item.sku: one.item for one in base}
        for one in added:
            old, new = items.get(one.item.sku, one.item), one.item
            items[new.sku] = Item(new.sku, new.name or old.name, new.category or old.category, new.gtin or old.gtin)
        kept = {(one.item.sku, one.digest): one for one in [one for one in base if one.item.sku not in hidden] + added}
        self.references = [
            one if one.item is items[sku] else replace(one, item=items[sku]) for (sku, _), one in kept.items()
        ]
        for scope, index in self._indexes.items():
            index.update([one for one in self.references if scope.holds(one.item)])
        self.by_gtin = by_gtin(one.item for one in self.references)
        self.version += 1

    def index(self, scope: Scope = EVERYTHING) -> Index:
        if scope not in self._indexes:
            dimensions = self.embedder.describe([np.zeros((8, 8, 3), np.uint8)]).vectors.shape[1]
            references = [one for one in self.references if scope.holds(one.item)]
            beside = self._path if self._path and os.access(self._path.parent, os.W_OK) else self._changes
            self._indexes[scope] = Index(references, dimensions, beside if scope == EVERYTHING else None)
        return self._indexes[scope]

    def add(self, source: Source, replace_old: bool = False) -> None:
        assert self._changes
        with open_catalog(self._changes, create=True) as catalog:
            add_references(catalog, [source], self.embedder, replace_old)
            if replace_old:
                catalog.hide(source.item.sku)
        self.reload(force=True)

    def remove(self, sku: str) -> None:
        assert self._changes
        if all(one.item.sku != sku for one in self.references):
            raise AisledError(f"{sku!r} is not in the catalogue; check the SKU")
        with open_catalog(self._changes, create=True) as catalog:
            catalog.unlink(sku)
            catalog.hide(sku)
            catalog.prune()
        self.reload(force=True)

    def look_alikes(self) -> list[tuple[Item, Item, float]]:
        """Pairs of products too alike to tell apart, the most alike first."""
        index, pairs = self.index(), dict[tuple[str, ...], tuple[Item, Item, float]]()
        found = index.search(vectors_of(self.references), 12)
        for one, labels, similarities in zip(self.references, *found, strict=True):
            for label, similarity in zip(labels, similarities.tolist(), strict=True):
                other = index.references[label].item
                if other.sku > one.item.sku and similarity >= self.embedder.network.thresholds["alike"]:
                    pairs.setdefault((one.item.sku, other.sku), (one.item, other, min(similarity, 1)))
        return sorted(pairs.values(), key=lambda pair: -pair[2])
