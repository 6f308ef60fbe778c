"""From the pictures that a list names, as files or as addresses, to stored cut-outs."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import cv2

from edge_app.catalog.cutout import cut_out
from edge_app.catalog.sources import Source, Url
from edge_app.catalog.store import Catalog
from edge_app.core.errors import AisledError
from edge_app.core.files import sha256_of
from edge_app.core.images import read_image

if TYPE_CHECKING:
    from tqdm import tqdm

T = TypeVar("T")
CHUNK = 32
"""References between two commits: with the expert, an interruption loses about five seconds."""
WEBP_QUALITY = 92
"""Small print survives, at about 10 kB a cut-out."""
SAVE_EVERY_S = 1
"""While pictures are fetched. An interruption loses no more."""


def _progress(total: int, title: str) -> "tqdm[Any]":
    from tqdm import tqdm

    return tqdm(total=total, desc=title, unit="ref", delay=2, leave=False, disable=None)


def chunks(items: Sequence[T], title: str) -> Iterator[Sequence[T]]:
    """With a progress bar on a terminal."""
    if not items:
        return
    with _progress(len(items), title) as progress:
        for start in range(0, len(items), CHUNK):
            yield (chunk := items[start : start + CHUNK])
            progress.update(len(chunk))


def _cut(image: Path | bytes) -> bytes:
    cutout = cut_out(read_image(image, keep_alpha=True))
    return cv2.imencode(".webp", cutout, [cv2.IMWRITE_WEBP_QUALITY, WEBP_QUALITY])[1].tobytes()


def _digest(image: Path | bytes) -> str:
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()
    try:
        if not image.exists():
            raise AisledError(f"{image} does not exist; check the path")
        if not image.is_file():
            raise AisledError(f"{image} is not a file; name each picture")
        return sha256_of(image)
    except OSError as error:
        raise AisledError(f"{image} cannot be read ({error.strerror}); check the path") from None


class Cutouts:
    """Cuts out into one catalogue the pictures that neither it nor an earlier one has."""

    def __init__(self, into: Catalog, earlier: list[Catalog], threads: int, save: Callable[[], None]):
        self._into, self._holders, self._threads, self._save = into, [into, *earlier], threads, save
        self._held = {digest for holder in self._holders for digest in holder.digests()}
        self.digests: dict[Path | str | bytes | None, str] = {}
        """Of each good picture, by the `image` of its source."""
        self.broken: dict[Path | str | bytes | None, str] = {}
        """What is wrong with each of the others."""

    def cutout(self, digest: str) -> bytes | None:
        return next(filter(None, (holder.cutout(digest) for holder in self._holders)), None)

    def faults(self, sources: Sequence[Source]) -> list[str]:
        return [source.origin + self.broken[source.image] for source in sources if source.image in self.broken]

    def gather(self, sources: Sequence[Source], cache: Path | None = None, recheck: bool = False) -> None:
        """`cache` is the file that remembers addresses. It is needed only if there are some."""
        images = dict.fromkeys(source.image for source in sources)
        self._read([image for image in images if isinstance(image, Path | bytes)])
        if urls := [image for image in images if isinstance(image, Url)]:
            assert cache
            self._fetch(urls, cache, recheck)

    def _keep(self, image: Path | str | bytes, digest: str, cutout: bytes | None) -> None:
        self.digests[image] = digest
        if cutout and digest not in self._held:
            self._into.put_cutout(digest, cutout)
            self._held.add(digest)

    def _read(self, images: Sequence[Path | bytes]) -> None:
        def read(image: Path | bytes) -> tuple[str, bytes | None]:
            digest = _digest(image)
            return digest, None if digest in self._held else _cut(image)

        with ThreadPoolExecutor(self._threads) as pool:
            for chunk in chunks(images, "Cutting out"):
                for image, reading in [(image, pool.submit(read, image)) for image in chunk]:
                    try:
                        self._keep(image, *reading.result())
                    except AisledError as error:
                        self.broken[image] = str(error)
                self._save()

    def _fetch(self, urls: Sequence[str], cache_file: Path, recheck: bool) -> None:
        from edge_app.catalog.downloads import Download, Fetcher, open_cache

        with open_cache(cache_file) as cache, _progress(len(urls), "Fetching") as progress:
            wanted: list[tuple[str, Download | None]] = []
            for url in urls:
                before = cache.get(url)
                if not before or before.digest not in self._held:
                    wanted.append((url, None))
                elif recheck or not 0 <= time.time() - before.checked < before.fresh_s:
                    wanted.append((url, before))
                else:
                    self.digests[url] = before.digest
            progress.update(len(urls) - len(wanted))
            saved = time.monotonic()

            def done(url: str, download: Download, cutout: bytes | None) -> None:
                nonlocal saved
                self._keep(url, download.digest, cutout)
                cache.put(url, download)
                progress.update()
                if time.monotonic() - saved > SAVE_EVERY_S:
                    self._save()
                    cache.commit()
                    saved = time.monotonic()

            def failed(url: str, why: str) -> None:
                self.broken[url] = why
                progress.update()

            Fetcher(_cut, done, failed, self._threads).fetch(wanted)
            self._save()
