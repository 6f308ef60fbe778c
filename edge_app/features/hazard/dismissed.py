"""Hazards that staff dismissed, as training data."""

import json
from pathlib import Path

from edge_app.core.errors import AisledError
from edge_app.core.state import read_state


def export_dismissed(state_dir: Path, folder: Path) -> int:
    pictures = {alert: jpeg for alert, jpeg in read_state(state_dir)["dismissed pictures"].items() if jpeg}
    if (labels := folder / "labels.jsonl").exists():
        raise AisledError(f"{labels} exists already; choose an empty folder")
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for alert, jpeg in pictures.items():
        (folder / "images" / f"{alert}.jpg").write_bytes(jpeg)
    rows = [{"image": f"images/{alert}.jpg", "split": "train", "hazard": False, "regions": []} for alert in pictures]
    labels.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return len(rows)
