"""`aisled-tools benchmark`: the measurements behind docs/accuracy.md and docs/speed.md."""

from importlib import import_module
from pathlib import Path

import click

from edge_app.cli.base import PATH, echo_table

BENCHMARKS = {
    "float": "speed.against_float",
    "peers": "peers.against_peers",
    "scaling": "speed.scaling",
    "catalog": "catalog.large_catalogues",
    "refinements": "catalog.refinements",
    "smart-inference": "smart_inference.compare",
    "daemon": "daemon.through_the_daemon",
    "fleet": "fleet.five_hundred_devices",
}


@click.command()
@click.argument("name", type=click.Choice(list(BENCHMARKS)))
@click.option("--data", type=PATH, default="../shared/data", show_default=True, help="The folder of public sets.")
@click.option("--models", type=PATH, help="A folder of models, in place of the shipped ones.")
def benchmark(name: str, data: Path, models: Path | None) -> None:
    """Measure one thing and print a table. Run it on an idle machine."""
    import os

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    module, function = BENCHMARKS[name].split(".")
    rows = getattr(import_module(f"tools.benchmarks.{module}"), function)(data, models)
    rows = [[f"{cell:.3g}" if isinstance(cell, float) and cell < 1000 else cell for cell in row] for row in rows]
    width = max(map(len, rows))
    echo_table([row + [None] * (width - len(row)) for row in rows])
