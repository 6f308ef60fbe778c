import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import edge_app

TASKS = {"hazard", "shelf", "barcode", "expiry"}


def test_imports_run_one_way_and_tasks_know_nothing_of_cameras_or_mqtt():
    root, uses = Path(edge_app.__file__).parent, defaultdict(set)
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        uses[part] |= set(re.findall(r"from edge_app\.(\w+)", path.read_text())) - {part}
    for part in TopologicalSorter(uses).static_order():  # raises on a cycle
        uses[part] = uses[part].union(*(uses[other] for other in uses[part]))
    for task in TASKS:
        assert "inference" in uses[task] and not uses[task] & {"cameras", "config", "mqtt", "state", *TASKS}
