"""Filling a catalogue: cut out, embed and store references."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace as with_fields
from functools import partial
from pathlib import Path

from edge_app.catalog.embed import AnyEmbedder, Embedder, describe_cutout
from edge_app.catalog.pictures import Cutouts, chunks
from edge_app.catalog.sources import Source, counted
from edge_app.catalog.store import Catalog, Item, NoCatalog, open_catalog
from edge_app.core.errors import AisledError, raise_faults
from edge_app.core.files import sync

Products = list[tuple[Item, list[str]]]
"""By SKU, each with the digests of its pictures."""


class BrokenPictures(AisledError):
    """The catalogue has been built, but without some of its pictures."""


def _describe(
    into: Catalog,
    digests: Sequence[str],
    cutout_of: Callable[[str], bytes | None],
    embedder: AnyEmbedder,
    threads: int,
    save: Callable[[], None],
) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for chunk in chunks(digests, f"Embedding ({embedder.role})"):
            cutouts = [cutout_of(digest) for digest in chunk]
            # Made before any is written, so that a daemon that reads this file is not locked out meanwhile.
            described = list(pool.map(partial(describe_cutout, embedder), chunk, cutouts))
            into.put_descriptions(described)
            save()


def both(embedder: Embedder, expert: AnyEmbedder | None) -> list[AnyEmbedder]:
    return [embedder, expert] if expert else [embedder]


def add_references(
    catalog: Catalog,
    sources: Sequence[Source],
    embedder: Embedder,
    expert: AnyEmbedder | None = None,
    replace: bool = False,
) -> None:
    """All or nothing: the caller commits."""
    cutouts = Cutouts(catalog, [], threads=1, save=lambda: None)
    cutouts.gather(sources)
    raise_faults(cutouts.faults(sources))
    for one in both(embedder, expert):
        missing = sorted(set(cutouts.digests.values()) - catalog.described(one.name))
        _describe(catalog, missing, cutouts.cutout, one, 1, save=lambda: None)
    for source in sources if replace else ():
        catalog.unlink(source.item.sku)
    for source in sources:
        catalog.link(source.item, cutouts.digests.get(source.image))
    catalog.prune()


def build_catalog(
    sources: Sequence[Source],
    output: Path,
    embedder: Embedder,
    expert: AnyEmbedder | None = None,
    recheck: bool = False,
    tell: Callable[[str], object] = lambda _: None,
) -> None:
    """Replace `output` in one step. An interrupted build resumes, and a rebuild embeds only what changed.

    If some pictures are broken, the rest is built and then `BrokenPictures` lists them. With `recheck`, the servers
    are asked even about pictures that were fetched a moment ago. `tell` hears of the products that are dropped.
    """
    with ExitStack() as stack:
        earlier = [stack.enter_context(open_catalog(output))] if output.exists() else []
        dropped = sorted({sku for catalog in earlier for sku in catalog.skus()} - {one.item.sku for one in sources})
        try:
            faults = _build(sources, output, earlier, both(embedder, expert), embedder.network.threads, recheck)
        except NoCatalog:
            # The error names whichever file was opened last, though the damage may lie in the old catalogue.
            for catalog in earlier:
                catalog.check()
            raise
    if dropped:
        tell(f"Dropped, since they are not in the list: {counted(dropped)}")
    if faults:
        raise BrokenPictures("\n  ".join([f"{output} was built, but {len(faults)} pictures are broken:", *faults]))


def _build(
    sources: Sequence[Source], output: Path, earlier: list[Catalog], embedders: list[AnyEmbedder], threads: int,
    recheck: bool,
) -> list[str]:  # fmt: skip
    """Returns what is wrong with each broken picture."""
    work_path, fresh_path, cache_path = (
        output.with_name(f"{output.name}.{suffix}") for suffix in ("work", "new", "downloads")
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    with open_catalog(work_path, create=True) as work:
        cutouts = Cutouts(work, earlier, threads, work.commit)
        cutouts.gather(sources, cache_path, recheck)
        products = _products(sources, cutouts, earlier)
        wanted = {digest for _, digests in products for digest in digests}
        for one in embedders:
            missing = wanted.difference(*(catalog.described(one.name) for catalog in (work, *earlier)))
            _describe(work, sorted(missing), cutouts.cutout, one, threads, work.commit)
        # An unchanged file is left alone, so that a daemon has nothing to read again.
        changed = not (earlier and _holds_exactly(earlier[0], products, embedders))
        if changed:
            _write(fresh_path, products, [work, *earlier], embedders)
    if changed:
        fresh_path.replace(output)
        sync(output.parent)
    work_path.unlink()
    return cutouts.faults(sources)


def _products(sources: Sequence[Source], cutouts: Cutouts, earlier: list[Catalog]) -> Products:
    """A product with a broken picture keeps the pictures that it had, so that a server's bad night takes nothing away.
    A list that has no prices at all keeps the old ones, since those come in a list of their own.
    """
    items: dict[str, Item] = {}
    digests: dict[str, list[str]] = {}
    for source in sources:
        sku = source.item.sku
        items[sku] = items.get(sku, source.item).updated(source.item)
        digests.setdefault(sku, []).extend(filter(None, [cutouts.digests.get(source.image)]))
    for catalog in earlier:
        unlucky = {source.item.sku for source in sources if source.image in cutouts.broken}
        for item, digest in reversed(catalog.links()):
            if item.sku in unlucky:
                digests[item.sku].insert(0, digest)
        if not any(item.price for item in items.values()):
            priced = (old for old, _ in catalog.items() if old.sku in items)
            items |= {old.sku: with_fields(items[old.sku], price=old.price) for old in priced}
    return [(items[sku], list(dict.fromkeys(digests[sku]))) for sku in sorted(items)]


def _holds_exactly(catalog: Catalog, products: Products, embedders: list[AnyEmbedder]) -> bool:
    links = [(item, digest) for item, digests in products for digest in digests]
    if [item for item, _ in catalog.items()] != [item for item, _ in products] or catalog.links() != links:
        return False
    digests = {digest for _, digest in links}
    all_described = all(catalog.described(one.name) == digests for one in embedders)
    return all_described and catalog.description_count() == len(digests) * len(embedders)


def _write(path: Path, products: Products, holders: list[Catalog], embedders: list[AnyEmbedder]) -> None:
    """Written afresh and by SKU, the same input gives the same bytes however the work went."""
    path.unlink(missing_ok=True)
    with open_catalog(path, create=True) as fresh:
        for item, digests in products:
            fresh.put_item(item)
            for digest in digests:
                fresh.put_cutout(digest, next(filter(None, (holder.cutout(digest) for holder in holders))))
                for one in embedders:
                    held = (holder.description(digest, one.name) for holder in holders)
                    fresh.put_descriptions([next(filter(None, held))])
                fresh.link(item, digest)


def refresh(path: Path, embedder: Embedder, expert: AnyEmbedder | None = None) -> None:
    """Describe, in the file itself, whatever these embedders have not. It can be stopped, and then resumes."""
    for one in both(embedder, expert):
        with open_catalog(path) as catalog:
            stale = catalog.stale(one.name)
        if stale:
            with open_catalog(path, change=True) as catalog:
                _describe(catalog, stale, catalog.cutout, one, embedder.network.threads, catalog.commit)
