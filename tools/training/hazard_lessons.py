"""Floor scenes with the expert's tokens, kept on disk, since the expert takes far longer than its head."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_app.core.arrays import Array
from edge_app.features.hazard.judge import joined_tokens
from edge_app.inference.expert import Expert
from tools.training.hazard_scenes import FloorScenes

SCENES_A_FILE = 100
TOKEN_STEPS = 16
"""Tokens are kept as bytes, with this many steps to a standard deviation."""


def write_lessons(folder: Path, scenes: FloorScenes, expert: Expert, count: int) -> None:
    """Fill the folder up to `count` scenes. Files that are there already stay."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in tqdm(range(-(-count // SCENES_A_FILE)), "lessons", mininterval=5):
        if (folder / f"{number:03d}.sources.npy").exists():
            continue
        rng = np.random.default_rng([number, SCENES_A_FILE])
        sources, images, truths = zip(*(scenes.draw(rng) for _ in range(min(count, SCENES_A_FILE))), strict=True)
        tokens = [
            np.rint(joined_tokens(expert(image)) * TOKEN_STEPS).clip(-127, 127).astype(np.int8) for image in images
        ]
        parts = {"images": images, "truth": np.stack(truths)[..., 1::2, 1::2], "tokens": tokens, "sources": sources}
        for name, part in parts.items():
            np.save(folder / f"{number:03d}.{name}.npy", np.asarray(part))


@dataclass
class Lessons:
    """The scenes of a folder, without those drawn from the sets in `held_out`."""

    folder: Path
    held_out: Collection[str] = ()

    def __post_init__(self) -> None:
        self._files: dict[tuple[str, str], Array] = {}
        self.places = [
            (path.name.split(".")[0], row)
            for path in sorted(self.folder.glob("*.sources.npy"))
            for row, source in enumerate(np.load(path))
            if source not in self.held_out
        ]

    def __len__(self) -> int:
        return len(self.places)

    def read(self, part: str, indices: Array) -> Array:
        """One part (`images`, `truth` or `tokens`) of the scenes with the given indices."""
        rows = []
        for file, row in (self.places[index] for index in indices):
            if (file, part) not in self._files:
                self._files[file, part] = np.load(self.folder / f"{file}.{part}.npy", mmap_mode="r")
            rows.append(self._files[file, part][row])
        return np.stack(rows)
