"""What the features' scoring has in common."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from edge_app.core.arrays import Image
from edge_app.core.errors import AisledError
from edge_app.core.images import read_image
from edge_app.core.labels import L

Scores = dict[str, float]


def average_precision(scored_hits: Sequence[tuple[float, bool]], truths: int) -> float:
    """The area under the precision-recall curve, with precision at each recall taken as its best at or beyond it."""
    hits = np.array([hit for _, hit in sorted(scored_hits, key=lambda pair: -pair[0])], bool)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_beyond[hits].sum() / truths)


def labelled_photos(labels: Sequence[L], needed_key: str) -> Iterator[tuple[L, Image]]:
    """Each label with its photo, behind a progress bar. `needed_key` is named if there are none."""
    from tqdm import tqdm  # only here, since a daemon has no use for its memory

    if not labels:
        raise AisledError(f"no row has {needed_key}; check the task and the split")
    for label in tqdm(labels, unit="photo", delay=2, leave=False, disable=None):
        yield label, read_image(label.image)


def ratios(counts: Counter[str], **part_and_whole: tuple[str, str]) -> Scores:
    """Each named ratio of two counts. One whose whole is 0 is left out."""
    return {name: counts[part] / counts[whole] for name, (part, whole) in part_and_whole.items() if counts[whole]}
