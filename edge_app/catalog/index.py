"""Nearest-neighbour search over references. The catalogue's vectors are the truth; the HNSW graph is a cache."""

import hashlib
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path

import hnswlib
import numpy as np

from edge_app.catalog.references import Reference, vectors_of
from edge_app.core.arrays import Array
from edge_app.core.files import sha256_of

LINKS, BUILD_EFFORT, SEARCH_EFFORT = 24, 160, 160
"""hnswlib's M, ef_construction and ef. With these it finds nearly all of the five nearest among 100,000."""
CACHE_FROM = 1000
"""References. A smaller graph is built about as fast as it is read."""
STEP = 250
"""References added at a time: a few seconds on a Pi, after which other work gets its turn."""
NAME_DIGITS = 12
"""Of each hash in a cache file's name."""


class Index:
    """One embedder's references. A reference keeps its label, a place in `references`, until the graph is rebuilt."""

    def __init__(
        self,
        references: Sequence[Reference],
        cache: Path | None = None,
        between_steps: Callable[[], object] = lambda: None,
    ):
        """A large graph is kept in a file whose name starts with `cache`."""
        self._cache, self._between_steps = cache, between_steps
        self._lock = threading.Lock()
        self._rebuild(references)

    def __len__(self) -> int:
        return len(self._labels)

    def label_of(self, reference: Reference) -> int | None:
        """Where this index has a reference that another index gave."""
        return self._labels.get(_key(reference))

    def _rebuild(self, references: Sequence[Reference]) -> None:
        graph = self._graph_of(vectors_of(references)) if references else None
        with self._lock:
            self.references, self._graph = list(references), graph
            self._labels = {_key(one): label for label, one in enumerate(references)}

    def _graph_of(self, vectors: Array) -> hnswlib.Index:
        graph, prefix = hnswlib.Index("ip", vectors.shape[1]), None
        if self._cache and len(vectors) >= CACHE_FROM:
            key = hashlib.sha256(platform.machine().encode())
            key.update(vectors.data)
            prefix = self._cache.with_name(f"{self._cache.name}.{key.hexdigest()[:NAME_DIGITS]}")
        if not (prefix and _load(graph, prefix)):
            graph.init_index(len(vectors), LINKS, BUILD_EFFORT)
            for start in range(0, len(vectors), STEP):
                self._between_steps()
                graph.add_items(vectors[start : start + STEP], num_threads=1)  # one thread builds the same graph
            if prefix:
                _save(graph, prefix)
        graph.set_ef(SEARCH_EFFORT)
        return graph

    def update(self, references: Sequence[Reference]) -> None:
        """Hold exactly these references from now on. If few differ, only those are touched."""
        wanted = {_key(one): one for one in references}
        kept = {
            key: label
            for key, label in self._labels.items()
            if key in wanted and wanted[key].vector == self.references[label].vector
        }
        if not kept or len(wanted) - len(kept) > STEP:
            self._rebuild(references)
            return
        with self._lock:
            assert self._graph
            for key in self._labels.keys() - kept.keys():
                self._graph.mark_deleted(self._labels.pop(key))
            for key, reference in wanted.items():
                if key in kept:
                    self.references[kept[key]] = reference
                    continue
                self._labels[key] = label = len(self.references)
                self.references.append(reference)
                if label >= self._graph.get_max_elements():
                    self._graph.resize_index(label + STEP)
                self._graph.add_items(vectors_of([reference]), [label])

    def search(self, vectors: Array, count: int) -> tuple[Array, Array]:
        """Labels and cosine similarities, nearest first."""
        with self._lock:
            count = min(count, len(self))
            if not (self._graph and len(vectors)):
                return np.zeros((len(vectors), count), int), np.zeros((len(vectors), count), np.float32)
            try:
                labels, distances = self._graph.knn_query(vectors, count, num_threads=1)
                return labels.astype(int), 1 - distances
            except RuntimeError:  # deletions or twins left too few references reachable
                live = np.array(list(self._labels.values()))
                similarities = vectors @ vectors_of([self.references[label] for label in live]).T
                order = np.argsort(-similarities)[:, :count]
                return live[order], np.take_along_axis(similarities, order, 1)


def _key(reference: Reference) -> tuple[str, str]:
    return reference.item.sku, reference.digest


def _load(graph: hnswlib.Index, prefix: Path) -> bool:
    for path in prefix.parent.glob(f"{escape(prefix.name)}.*.index"):
        with suppress(OSError, RuntimeError):
            if path.suffixes[-2] == f".{_checksum(path)}":
                graph.load_index(str(path))
                return True
    return False


def _save(graph: hnswlib.Index, prefix: Path) -> None:
    """Best effort: hnswlib reports no write errors, so the size is checked and the checksum goes in the name."""
    partial = prefix.with_name(f"{prefix.name}.part")
    with suppress(OSError):
        for old in prefix.parent.glob(f"{escape(prefix.stem)}.*.index"):
            old.unlink()
        graph.save_index(str(partial))
        if partial.stat().st_size == graph.index_file_size():
            partial.replace(prefix.with_name(f"{prefix.name}.{_checksum(partial)}.index"))
        partial.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    return sha256_of(path)[:NAME_DIGITS]
