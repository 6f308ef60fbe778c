"""`aisled evaluate`: score the real tasks on a labelled folder."""

from pathlib import Path
from tempfile import TemporaryDirectory

from edge_app.api import Analyzer
from edge_app.core.labels import read_label_rows
from edge_app.core.scoring import Scores
from edge_app.features import feature_named


def score_folder(analyzer: Analyzer, task: str, folder: Path, split: str | None = None) -> Scores:
    feature = feature_named(task)
    labels = [label for label in read_label_rows(feature.label, folder) if split in (None, label.split)]
    with TemporaryDirectory() as scratch:
        if feature.catalog == "needed" and not analyzer.catalog and (folder / "catalog.csv").exists():
            analyzer.resources.build_catalog(folder, Path(scratch, "catalog"))
        scores = feature.score(analyzer.task(task), labels)
    return {name: round(value, 3) for name, value in scores.items()}
