"""The references that a running program searches: a catalogue, and the changes made on the device on top of it."""

import hashlib
import os
import unicodedata
import uuid
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from edge_app.catalog.build import add_references, both, refresh
from edge_app.catalog.embed import AnyEmbedder, Embedder, describe_cutout
from edge_app.catalog.index import Index
from edge_app.catalog.references import Picture, Reference, references_of, vectors_of
from edge_app.catalog.sources import Source
from edge_app.catalog.store import Description, Item, NoCatalog, Role, by_gtin, open_catalog
from edge_app.core.errors import AisledError
from edge_app.core.files import stamp_of

DESCRIBED_FILE = "described.catalog"
"""Beside a daemon's changes: the vectors that it had to make itself, so that it never writes to its catalogue."""
FEW = 16
"""Pictures. The quick embedder describes this many on the spot, and the expert stays in use while this many wait."""
JOB_SIZE: dict[Role, int] = {"quick": 8, "expert": 1}
"""Pictures in a background job. A job about a hazard may have to wait for one to end."""
LOOK_ALIKES_AMONG = 12
"""How many of a reference's nearest `look_alikes` checks: enough for every size and flavour of one product."""

Ask = Callable[[Callable[[], list[Description]], Callable[[list[Description]], object]], Future[Any]]
"""Runs the first function on another thread, then hands its result to the second on the caller's."""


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


class Listing(NamedTuple):
    """A product, and the file that holds each of its pictures, by digest. It may have none."""

    item: Item
    pictures: dict[str, Path]


class Library:
    """`changes` makes it a daemon's: a second catalogue file, so that what was added there outlives a new `path`.

    A daemon's library does not wait for missing vectors. An embedder is used only once it has described the whole
    catalogue, since a pack whose product is missing would be taken for another. Until then, call `catch_up`.
    """

    def __init__(
        self,
        embedder: Embedder,
        path: Path | None,
        changes: Path | None = None,
        expert: AnyEmbedder | None = None,
        between_steps: Callable[[], object] = lambda: None,
    ):
        self.embedder, self.expert = embedder, expert
        self._path, self._changes, self._between_steps = path, changes, between_steps
        self._described_file = changes.with_name(DESCRIBED_FILE) if changes else None
        self.fault: str | None = None
        """For `health`: what is wrong with `changes`."""
        self.version = 0
        """Rises with each change of the references."""
        self.products: dict[str, Listing] = {}
        self.by_gtin: dict[str, Item] = {}
        self.waiting: dict[Role, dict[str, Path]] = {"quick": {}, "expert": {}}
        """The pictures that each embedder has yet to describe."""
        self._references: dict[Role, list[Reference]] = {"quick": [], "expert": []}
        self._made_on_the_spot: dict[Role, dict[str, Description]] = {"quick": {}, "expert": {}}
        self._indexes: dict[tuple[Scope, Role], Index] = {}
        self._stamps: list[tuple[int, ...]] | None = None
        self._job: Future[Any] | None = None
        if path and not changes and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
            refresh(path, embedder, expert)
        self.reload()

    @property
    def picture_count(self) -> int:
        return sum(len(product.pictures) for product in self.products.values())

    def reload(self, force: bool = False) -> None:
        """Follow the files if they have changed. After an error the references in use stay."""
        stamps = [stamp_of(self._path), stamp_of(self._changes)]
        if stamps == self._stamps and not force:
            return
        self._stamps = stamps
        self._check_changes()
        products = self._read_products()
        files = {digest: file for product in products.values() for digest, file in product.pictures.items()}
        described = {one.role: self._descriptions(one, files) for one in both(self.embedder, self.expert)}
        self.products, self._job = products, None
        self.by_gtin = by_gtin(product.item for product in products.values())
        for role, known in described.items():
            self.waiting[role] = {digest: file for digest, file in files.items() if digest not in known}
            goes_on = self._references[role] and len(self.waiting[role]) <= FEW
            self._references[role] = self._blend(known) if goes_on or not self.waiting[role] else []
        for (scope, role), index in self._indexes.items():
            index.update(self._within(scope, role))
        self.version += 1

    def _check_changes(self) -> None:
        """The device's own file never stops the catalogue from being used. A damaged one is set aside."""
        self._changes_are_usable = False
        # An empty file is left by a stop between making it and the first write.
        if not (self._changes and self._changes.exists() and self._changes.stat().st_size):
            return
        try:
            with open_catalog(self._changes) as catalog:
                catalog.check()
            self._changes_are_usable, self.fault = True, None
        except AisledError as error:
            self.fault = f"the references that were added on this device are not in use: {error}"
            if isinstance(error, NoCatalog):
                aside = self._changes.with_name(f"damaged-{uuid.uuid4().hex[:8]}-{self._changes.name}")
                with suppress(OSError):
                    self._changes.rename(aside)
                    self.fault = f"the references added on this device were damaged, and are kept as {aside.name}"

    def _read_products(self) -> dict[str, Listing]:
        products: dict[str, Listing] = {}
        if self._path:
            with open_catalog(self._path) as catalog:
                products = {item.sku: Listing(item, {}) for item, _ in catalog.items()}
                for item, digest in catalog.links():
                    products[item.sku].pictures[digest] = self._path
        if self._changes and self._changes_are_usable:
            with open_catalog(self._changes) as catalog:
                hidden, added = catalog.hidden(), catalog.links()
            for sku in hidden & products.keys():
                products[sku].pictures.clear()
            for new, digest in added:
                old, pictures = products.get(new.sku, Listing(new, {}))
                products[new.sku] = Listing(old.updated(new), {**pictures, digest: self._changes})
            return {sku: product for sku, product in products.items() if product.pictures or sku not in hidden}
        return products

    def _descriptions(self, embedder: AnyEmbedder, files: dict[str, Path]) -> dict[str, Description]:
        known = dict(made := self._made_on_the_spot[embedder.role])
        for file in (self._path, self._changes if self._changes_are_usable else None):
            if file:
                with open_catalog(file) as catalog:
                    known |= catalog.descriptions(embedder.name)
        if self._described_file and self._described_file.exists() and files.keys() - known.keys():
            try:
                with open_catalog(self._described_file) as catalog:
                    known |= catalog.descriptions(embedder.name)
            except AisledError:  # it is only a cache
                with suppress(OSError):
                    self._described_file.unlink()
        missing = {digest: file for digest, file in files.items() if digest not in known}
        if not self._changes or (embedder.role == "quick" and len(missing) <= FEW):
            for digest, file in missing.items():
                known[digest] = made[digest] = describe_cutout(embedder, digest, _cutout(file, digest))
        return known

    def _blend(self, known: dict[str, Description]) -> list[Reference]:
        references = []
        for item, files in self.products.values():
            pictures = [Picture(known[key], file == self._changes) for key, file in files.items() if key in known]
            if pictures:
                references += references_of(item, pictures)
        return references

    def _within(self, scope: Scope, role: Role) -> list[Reference]:
        """A product that was given a picture on this device stands before its cameras, whatever its category."""
        return [
            one
            for one in self._references[role]
            if scope.holds(one.item) or self._changes in self.products[one.item.sku].pictures.values()
        ]

    def references_of(self, skus: Collection[str], role: Role) -> list[Reference]:
        return [one for one in self._references[role] if one.item.sku in skus]

    def index(self, scope: Scope = EVERYTHING, role: Role = "quick") -> Index:
        """It follows the library's changes. It is empty while its embedder is not in use."""
        if (scope, role) not in self._indexes:
            cache = self._path if self._path and os.access(self._path.parent, os.W_OK) else self._changes
            if cache and role == "expert":
                cache = cache.with_name(f"{cache.name}-expert")
            references = self._within(scope, role)
            self._indexes[scope, role] = Index(references, cache if scope == EVERYTHING else None, self._between_steps)
        return self._indexes[scope, role]

    def catch_up(self, ask: Ask, changed: Callable[[], object]) -> None:
        """Keep one background job going until no picture waits. `changed` is called when the references change."""
        embedder = next((one for one in both(self.embedder, self.expert) if self.waiting[one.role]), None)
        if not embedder or (self._job and not self._job.cancelled()):
            return
        chosen = list(islice(self.waiting[embedder.role].items(), JOB_SIZE[embedder.role]))

        def describe() -> list[Description]:
            return [describe_cutout(embedder, digest, _cutout(file, digest)) for digest, file in chosen]

        self._job = ask(describe, partial(self._take, embedder.role, self.version, ask, changed))

    def _take(
        self, role: Role, version: int, ask: Ask, changed: Callable[[], object], described: list[Description]
    ) -> None:
        if version != self.version:  # the reload has started a chain of jobs of its own
            return
        assert self._described_file
        for one in described:
            del self.waiting[role][one.digest]
        with open_catalog(self._described_file, create=True) as catalog:
            catalog.put_descriptions(described)
            if not self.waiting[role]:
                catalog.keep_descriptions_of({key for product in self.products.values() for key in product.pictures})
        self._job = None
        if not self.waiting[role]:
            self.reload(force=True)
            changed()
        self.catch_up(ask, changed)

    def add(self, source: Source, replace_old: bool = False) -> None:
        """The expert describes the picture later, in the background."""
        assert self._changes
        with open_catalog(self._changes, create=True) as catalog:
            add_references(catalog, [source], self.embedder, replace=replace_old)
            if replace_old:
                catalog.hide(source.item.sku)
        self.reload(force=True)

    def remove(self, sku: str) -> None:
        assert self._changes
        if sku not in self.products:
            raise AisledError(f"{sku!r} is not in the catalogue; check the SKU")
        with open_catalog(self._changes, create=True) as catalog:
            catalog.remove(sku)
            catalog.hide(sku)
            catalog.prune()
        self.reload(force=True)

    def remove_picture(self, sku: str, image: bytes) -> None:
        """Undo `add`. The details that came with the picture go with a product's last added one."""
        assert self._changes
        with open_catalog(self._changes, create=True) as catalog:
            catalog.unlink_picture(sku, hashlib.sha256(image).hexdigest())
        self.reload(force=True)

    def look_alikes(self) -> list[tuple[Item, Item, float]]:
        """Pairs of products too alike to tell apart, the most alike first."""
        index, references = self.index(), self._references["quick"]
        pairs: dict[tuple[str, str], tuple[Item, Item, float]] = {}
        found = index.search(vectors_of(references), LOOK_ALIKES_AMONG)
        for one, labels, similarities in zip(references, *found, strict=True):
            for label, similarity in zip(labels, similarities.tolist(), strict=True):
                other = index.references[label].item
                if other.sku > one.item.sku and similarity >= self.embedder.network.thresholds["alike"]:
                    pairs.setdefault((one.item.sku, other.sku), (one.item, other, min(similarity, 1)))
        return sorted(pairs.values(), key=lambda pair: -pair[2])


def _cutout(file: Path, digest: str) -> bytes | None:
    with open_catalog(file) as catalog:
        return catalog.cutout(digest)
