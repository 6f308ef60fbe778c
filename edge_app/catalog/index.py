"""Nearest-neighbour search over references. The catalogue's vectors are the truth; the HNSW graph is a cache."""

import hashlib
import platform
import threading
from collections.abc import Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path

import hnswlib
import numpy as np

from edge_app.catalog.store import Reference, vectors_of
from edge_app.core.arrays import Array
from edge_app.core.files import sha256_of

LINKS, BUILD_EFFORT, SEARCH_EFFORT = 24, 160, 160
CACHE_FROM = 1000
"""A smaller graph is built about as fast as it is read."""


class Index:
    def __init__(self, references: Sequence[Reference], dimensions: int, cache: Path | None = None):
        """`cache` is the catalogue's path, beside which a large graph is kept."""
        self.references = list(references)
        self._live = {(one.item.sku, one.digest): label for label, one in enumerate(references)}
        self._lock = threading.Lock()
        self._graph = hnswlib.Index("ip", dimensions)
        vectors = vectors_of(references)
        prefix = None
        if cache and len(references) >= CACHE_FROM:
            key = hashlib.sha256(platform.machine().encode())
            key.update(vectors.data)
            prefix = cache.with_name(f"{cache.name}.{key.hexdigest()[:12]}")
        if not (prefix and self._load(prefix)):
            self._graph.init_index(max(len(references), 1), LINKS, BUILD_EFFORT)
            if references:
                # One thread builds the same graph each time.
                self._graph.add_items(vectors, num_threads=1)
            if prefix:
                self._save(prefix)
        self._graph.set_ef(SEARCH_EFFORT)

    def __len__(self) -> int:
        return len(self._live)

    def _load(self, prefix: Path) -> bool:
        for path in prefix.parent.glob(f"{escape(prefix.name)}.*.index"):
            with suppress(OSError, RuntimeError):
                if path.suffixes[-2] == f".{_checksum(path)}":
                    self._graph.load_index(str(path))
                    return True
        return False

    def _save(self, prefix: Path) -> None:
        """Best effort: hnswlib reports no write errors, so the size is checked and the checksum goes in the name."""
        partial = prefix.with_name(f"{prefix.name}.part")
        with suppress(OSError):
            for old in prefix.parent.glob(f"{escape(prefix.stem)}.*.index"):
                old.unlink()
            self._graph.save_index(str(partial))
            if partial.stat().st_size == self._graph.index_file_size():
                partial.replace(prefix.with_name(f"{prefix.name}.{_checksum(partial)}.index"))
            partial.unlink(missing_ok=True)

    def update(self, references: Sequence[Reference]) -> None:
        """Hold exactly these references from now on, touching only those that differ."""
        wanted = {(one.item.sku, one.digest): one for one in references}
        with self._lock:
            for key in self._live.keys() - wanted.keys():
                self._graph.mark_deleted(self._live.pop(key))
            for key, reference in wanted.items():
                if key in self._live:
                    self.references[self._live[key]] = reference
                    continue
                self._live[key] = label = len(self.references)
                self.references.append(reference)
                if label >= self._graph.get_max_elements():
                    self._graph.resize_index(label + label // 8 + 16)
                self._graph.add_items(vectors_of([reference]), [label])

    def search(self, vectors: Array, count: int) -> tuple[Array, Array]:
        """Positions in `references` and cosine similarities, nearest first."""
        with self._lock:
            count = min(count, len(self))
            if not count or not len(vectors):
                return np.zeros((len(vectors), count), int), np.zeros((len(vectors), count), np.float32)
            try:
                labels, distances = self._graph.knn_query(vectors, count, num_threads=1)
                return labels.astype(int), 1 - distances
            except RuntimeError:  # deletions or twins left too few references reachable
                live = np.array(list(self._live.values()))
                similarities = vectors @ vectors_of([self.references[label] for label in live]).T
                order = np.argsort(-similarities)[:, :count]
                return live[order], np.take_along_axis(similarities, order, 1)


def _checksum(path: Path) -> str:
    return sha256_of(path)[:12]
