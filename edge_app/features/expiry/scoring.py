"""The expiry task's labels and metrics."""

from collections import Counter
from collections.abc import Sequence

from edge_app.core.arrays import Box
from edge_app.core.boxes import as_xyxy, match
from edge_app.core.labels import LabelPart, PhotoLabel
from edge_app.core.scoring import Scores, labelled_photos, ratios
from edge_app.features.expiry.findings import DateKind
from edge_app.features.expiry.task import ExpiryTask
from edge_app.inference.regions import Region

LABEL_HEIGHT = 0.75
"""Characters fill about this share of the height of a date's labelled box."""
REGION_IOU = 0.3
"""A located date matches a labelled one from this IoU. It is low because labelled boxes are looser than the print."""


class LabelledDate(LabelPart):
    """One printed date of a photo; what cannot be read there is None."""

    box: Box
    text: str | None = None
    date: str | None = None
    kind: DateKind | None = None


class DateLabel(PhotoLabel):
    """The dates of a photo."""

    dates: list[LabelledDate] | None = None


def score_dates(task: ExpiryTask, labels: Sequence[DateLabel]) -> Scores:
    counts, usable = Counter[str](), [label for label in labels if label.dates is not None]
    for label, image in labelled_photos(usable, "`dates`"):
        truths = label.dates or []
        located = match(
            as_xyxy(region.box for region in task.locate(image)), as_xyxy(one.box for one in truths), REGION_IOU
        )
        counts.update(regions=len(truths), located=len(located))
        for truth in truths:
            if truth.text:
                read = task.read(image, Region.of(truth.box).part(top=-LABEL_HEIGHT, bottom=LABEL_HEIGHT))
                counts.update(crops=1, crops_right=int(letters(read) == letters(truth.text)))
        if right := {one.date for one in truths if one.kind == "expiry" and one.date}:
            given = {one.date for one in task(image) if one.kind == "expiry" and one.date}
            counts.update(dated=1, right=int(bool(given) and given <= right), wrong=int(bool(given - right)))
    return {"photos": len(usable)} | ratios(
        counts,
        regions_found=("located", "regions"),
        crops_read=("crops_right", "crops"),
        dates_right=("right", "dated"),
        dates_wrong=("wrong", "dated"),
    )


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.upper()))
