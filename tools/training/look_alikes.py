"""What the expert teaches the quick embedder: which products look alike, and how much."""

import hashlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_app.catalog.expert_embed import ExpertEmbedder
from edge_app.core.arrays import Array, Image
from edge_app.core.images import to_bgr
from edge_app.inference.expert import expert_folders

SAVE_EVERY = 200
"""Pictures, so that an interrupted run loses about ten seconds."""


def picture_key(picture: Image) -> str:
    return hashlib.sha256(np.ascontiguousarray(picture).data).hexdigest()[:20]


def cache_file(teacher: ExpertEmbedder) -> Path:
    return expert_folders()[0] / f"taught-{teacher.name}.npz"


def teacher_vectors(teacher: ExpertEmbedder, pictures: list[Image]) -> Array:
    """The expert's vector of each picture. They take minutes to make, so they are kept beside the expert."""
    path, known = cache_file(teacher), dict[str, Array]()
    if path.exists():
        with np.load(path) as saved:
            known = dict(zip(saved["keys"].tolist(), saved["vectors"], strict=True))
    keys = [picture_key(picture) for picture in pictures]
    missing = [index for index, key in enumerate(keys) if key not in known]
    for start in tqdm(range(0, len(missing), SAVE_EVERY), "teacher", disable=not missing):
        chunk = missing[start : start + SAVE_EVERY]
        vectors = teacher.describe([to_bgr(pictures[index]) for index in chunk]).vectors
        known.update(zip((keys[index] for index in chunk), vectors, strict=True))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(partial := path.with_name("taught-part.npz"), keys=list(known), vectors=list(known.values()))
        partial.replace(path)
    return np.stack([known[key] for key in keys])
