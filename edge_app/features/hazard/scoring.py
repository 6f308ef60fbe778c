"""The hazard task's labels and metrics."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationInfo, field_validator

from edge_app.core.arrays import Box
from edge_app.core.labels import LabelPart, PhotoLabel
from edge_app.core.scoring import Scores, labelled_photos, ratios
from edge_app.features.hazard.findings import HazardKind
from edge_app.features.hazard.task import HazardTask


class LabelledRegion(LabelPart):
    """Where a hazard lies."""

    box: Box
    kind: HazardKind


class HazardLabel(PhotoLabel):
    """Whether a photo shows a hazard, and where if that is known."""

    hazard: bool | None = None
    regions: list[LabelledRegion] = []

    @field_validator("regions", mode="before")
    @classmethod
    def _hazards_only(cls, regions: Any, info: ValidationInfo) -> Any:
        """Some date sets use this key for their makers' own boxes."""
        return regions if info.data.get("hazard") is not None else []


def score_hazards(task: HazardTask, labels: Sequence[HazardLabel]) -> Scores:
    counts = Counter[str]()
    for label, image in labelled_photos([label for label in labels if label.hazard is not None], "`hazard`"):
        group = "hazard" if label.hazard else "clean"
        counts[group] += 1
        counts[f"{group} right"] += bool(task(image)) == label.hazard
    scores = ratios(counts, hazards_found=("hazard right", "hazard"), clean_passed=("clean right", "clean"))
    if counts["hazard"] and counts["clean"]:
        scores["balanced_accuracy"] = (scores["hazards_found"] + scores["clean_passed"]) / 2
    return {"hazard_photos": counts["hazard"], "clean_photos": counts["clean"]} | scores
