"""The `aisled` command. Imports wait until a command runs, so that `--help` answers at once."""

import json
import logging
import os
from pathlib import Path

import click

from edge_app.cli.base import PATH, Commands, echo_table, json_option, models_option, threads_option
from edge_app.cli.catalog import catalog

task_option = click.option("--task", type=click.Choice(["hazard", "shelf"]), required=True)
catalog_option = click.option("--catalog", type=PATH, help="The catalogue that names products.")
score_option = click.option("--min-score", type=click.FloatRange(0.01, 1), help="In place of the detection threshold.")
config_option = click.option("--config", type=PATH, default="aisled.toml", show_default=True)


@click.group(cls=Commands, commands=[catalog])
@click.version_option(package_name="aisled")
def main() -> None:
    """Floor hazards and shelf contents from store cameras, over MQTT."""
    # FFmpeg and OpenCV print a stream's address, password and all, when it fails.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # The matrices here are small, and BLAS's idle threads would spin on the cores that the models need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(levelname)s %(message)s")


@main.command()
@config_option
@click.option("--replay", is_flag=True, help="Read files as fast as possible, and exit once every event is delivered.")
def run(config: Path, replay: bool) -> None:
    """Watch the cameras and publish what they see."""
    from edge_app.config import load_config
    from edge_app.daemon.process import serve
    from edge_app.daemon.service import Daemon

    logging.getLogger("edge_app").setLevel(logging.INFO)
    if replay:
        Daemon(load_config(config)).replay()
    else:
        serve(config)


@main.command()
@task_option
@click.argument("paths", nargs=-1, required=True, type=PATH)
@json_option
@click.option("--draw", type=PATH, metavar="DIR", help="Save each picture there with its findings drawn.")
@click.option("--crop", is_flag=True, help="Each image is one product.")
@catalog_option
@score_option
@threads_option
@models_option
def analyze(
    task: str, paths: tuple[Path, ...], as_json: bool, draw: Path | None, crop: bool,
    catalog: Path | None, min_score: float | None, threads: int | None, models: Path | None,
) -> None:  # fmt: skip
    """Find hazards or products in images, folders and videos."""
    if crop and not (task == "shelf" and catalog):
        raise click.UsageError("--crop names one product, so it needs --task shelf and --catalog")
    from edge_app.api import Analyzer
    from edge_app.cli.analyze import analyze_paths

    analyzer = Analyzer(catalog, models=models, threads=threads, min_score=min_score)
    if not analyze_paths(analyzer, "crop" if crop else task, paths, as_json, draw):
        raise SystemExit(1)


@main.command()
@task_option
@click.argument("folder", type=PATH)
@click.option("--split", help="Score only the rows of this split.")
@json_option
@catalog_option
@score_option
@threads_option
@models_option
def evaluate(
    task: str, folder: Path, split: str | None, as_json: bool,
    catalog: Path | None, min_score: float | None, threads: int | None, models: Path | None,
) -> None:  # fmt: skip
    """Score a task on a labelled folder. Its catalog.csv, if it has one, stands in for --catalog."""
    from tempfile import TemporaryDirectory

    from edge_app.api import Analyzer
    from edge_app.catalog.build import build_catalog
    from edge_app.catalog.sources import read_sources
    from edge_app.cli.catalog import embedder_of
    from edge_app.evaluation import score_hazards, score_shelves
    from edge_app.labels import read_labels

    labels = [label for label in read_labels(folder) if split in (None, label.split)]
    with TemporaryDirectory() as scratch:
        if task == "shelf" and not catalog and (folder / "catalog.csv").exists():
            build_catalog(read_sources(folder), catalog := Path(scratch, "catalog"), embedder_of(models, threads))
        analyzer = Analyzer(catalog, models=models, threads=threads, min_score=min_score)
        scores = (
            score_shelves(analyzer.shelf_task, labels)
            if task == "shelf"
            else score_hazards(analyzer.hazard_task, labels)
        )
    scores = {name: round(value, 3) for name, value in scores.items()}
    if as_json:
        click.echo(json.dumps(scores))
    else:
        echo_table(list(scores.items()))


@main.command()
@config_option
@click.argument("folder", type=PATH)
def export(config: Path, folder: Path) -> None:
    """Write the hazards that staff dismissed as a labelled folder, to fine-tune on."""
    from edge_app.config import load_config
    from edge_app.tracking.dismissed import export_dismissed

    click.echo(f"{export_dismissed(load_config(config).state_dir, folder)} pictures are in {folder}")


@main.command()
@click.option("--keep", type=PATH, metavar="DIR", help="Keep the sample store and its config there.")
def demo(keep: Path | None) -> None:
    """Run the daemon on a rendered sample store, and show its events."""
    from edge_app.demo.show import run_demo

    run_demo(keep)
