"""Filling a catalogue: cut out, embed and store references."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from edge_app.catalog.cutout import cut_out
from edge_app.catalog.embed import Embedder
from edge_app.catalog.sources import Source, raise_faults
from edge_app.catalog.store import Catalog, open_catalog
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of
from edge_app.core.images import read_image

T = TypeVar("T")
CHUNK = 64
Picture = tuple[str, bytes, bytes, bytes]


def _chunks(items: Sequence[T], title: str) -> Iterator[Sequence[T]]:
    if not items:
        return
    from tqdm import tqdm

    with tqdm(total=len(items), desc=title, unit="ref", delay=2, leave=False, disable=None) as progress:
        for start in range(0, len(items), CHUNK):
            yield (chunk := items[start : start + CHUNK])
            progress.update(len(chunk))


def _digest(source: Source) -> str:
    if isinstance(source.image, bytes):
        return hashlib.sha256(source.image).hexdigest()
    try:
        return sha256_of(source.image)
    except OSError as error:
        raise AisledError(f"{source.origin}{source.image} cannot be read ({error.strerror}); check the path") from None


def _embedded(embedder: Embedder, packed: bytes) -> Picture:
    # Always from the stored cut-out, so that embedding again gives what a fresh build gives.
    cutout = np.asarray(cv2.imdecode(np.frombuffer(packed, np.uint8), cv2.IMREAD_UNCHANGED))
    vector, local = embedder.describe_reference(
        cv2.cvtColor(cutout, cv2.COLOR_BGR2BGRA) if cutout.shape[2] == 3 else cutout
    )
    return embedder.name, vector.astype("<f2").tobytes(), np.rint(local * 127).astype(np.int8).tobytes(), packed


def _store_pictures(
    into: Catalog, sources: Sequence[Source], embedder: Embedder, known: Iterable[Catalog], saved: Callable[[], None]
) -> list[str]:
    """Store each source's picture, embedding only those that no `known` catalogue holds. Returns their digests."""

    def make(source: Source, old: Picture | None) -> Picture | str:
        if old:
            return old if old[0] == embedder.name else _embedded(embedder, old[3])
        try:
            cutout = cut_out(read_image(source.image, keep_alpha=True))
        except AisledError as error:
            return source.origin + str(error)
        return _embedded(embedder, cv2.imencode(".webp", cutout, [cv2.IMWRITE_WEBP_QUALITY, 92])[1].tobytes())

    digests, faults = [], []
    with ThreadPoolExecutor(embedder.network.threads) as pool:
        for chunk in _chunks(sources, "Embedding"):
            new = [_digest(source) for source in chunk]
            old = [next(filter(None, (catalog.picture(digest) for catalog in known)), None) for digest in new]
            for digest, picture in zip(new, pool.map(make, chunk, old), strict=True):
                if isinstance(picture, str):
                    faults.append(picture)
                else:
                    into.put_picture(digest, picture)
            digests += new
            saved()
    raise_faults(faults)
    return digests


def add_references(catalog: Catalog, sources: Sequence[Source], embedder: Embedder, replace: bool = False) -> None:
    digests = _store_pictures(catalog, sources, embedder, [catalog], lambda: None)
    for source in sources if replace else ():
        catalog.unlink(source.item.sku)
    for source, digest in zip(sources, digests, strict=True):
        catalog.link(source.item, digest)
    catalog.prune()


def build_catalog(sources: Sequence[Source], output: Path, embedder: Embedder) -> None:
    """Replace `output` in one step. An interrupted build resumes, and a rebuild embeds only what changed."""
    work, fresh = (output.with_name(f"{output.name}.{suffix}") for suffix in ("work", "new"))
    output.parent.mkdir(parents=True, exist_ok=True)
    fresh.unlink(missing_ok=True)
    with ExitStack() as stack:
        known = [stack.enter_context(open_catalog(output))] if output.exists() else []
        done = stack.enter_context(open_catalog(work, create=True))
        digests = _store_pictures(done, sources, embedder, [done, *known], done.commit)
        # Written afresh and in order, the same input gives the same bytes however the work went.
        catalog = stack.enter_context(open_catalog(fresh, create=True))
        for source, digest in sorted(zip(sources, digests, strict=True), key=lambda pair: (pair[0].item.sku, pair[1])):
            picture = done.picture(digest)
            assert picture
            catalog.put_picture(digest, picture)
            catalog.link(source.item, digest)
    fresh.replace(output)
    work.unlink()


def refresh(catalog: Catalog, embedder: Embedder) -> None:
    """Embed again whatever another embedder made. Each picture records its own, so this can stop and resume."""
    with ThreadPoolExecutor(embedder.network.threads) as pool:
        for digests in _chunks(catalog.stale(embedder.name), "Embedding for the new model"):
            cutouts = [picture[3] for picture in map(catalog.picture, digests) if picture]
            for digest, picture in zip(
                digests, pool.map(lambda cutout: _embedded(embedder, cutout), cutouts), strict=True
            ):
                catalog.put_picture(digest, picture)
            catalog.commit()
