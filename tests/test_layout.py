"""The package's shape, read from its import statements."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import edge_app
from edge_app.features import FEATURE_NAMES

PACKAGE = Path(edge_app.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(path):
    """Those within functions count too. Those only for the type checker do not."""
    nodes, names = [ast.parse(path.read_text())], set()
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names |= {full if (full := f"{node.module}.{one.name}") in FILES else node.module for one in node.names}
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)
    return names & FILES.keys()


IMPORTS = {module: imports_of(path) for module, path in FILES.items()}
IMPORTS["edge_app.features"] |= {f"edge_app.features.{name}.feature" for name in FEATURE_NAMES}


def reached_from(module):
    return IMPORTS[module].union(*map(reached_from, IMPORTS[module]))


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter(IMPORTS).static_order())  # raises on a circle
    assert order.index("edge_app.updates.archive") < order.index("edge_app.updates.slots")


def test_no_folders_import_each_other_in_a_circle():
    uses = {}
    for module, imported in IMPORTS.items():
        folder = module.split(".")[:2][-1]
        uses[folder] = (uses.get(folder, set()) | {other.split(".")[:2][-1] for other in imported}) - {folder}
    assert not uses["core"] and "features" in TopologicalSorter(uses).static_order()


@pytest.mark.parametrize("name", FEATURE_NAMES)
def test_a_task_knows_nothing_of_cameras_time_state_or_mqtt(name):
    reached = reached_from(f"edge_app.features.{name}.task")
    unknown = ("cameras", "mqtt", "daemon", "core.config", "core.frames", "core.state")
    assert "edge_app.inference.model" in reached
    assert not [module for module in reached if module.removeprefix("edge_app.").startswith(unknown)]


def test_the_daemon_and_the_mqtt_side_know_features_only_through_the_list():
    homes = tuple(f"edge_app.features.{name}" for name in FEATURE_NAMES)
    wiring = [module for module in IMPORTS if module.startswith(("edge_app.daemon.", "edge_app.mqtt."))]
    assert wiring and not [(module, other) for module in wiring for other in IMPORTS[module] if other.startswith(homes)]
