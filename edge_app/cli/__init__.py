"""The `aisled` command. Imports wait until a command runs, so that `--help` answers at once."""

import gc
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_app.cli.base import (
    PATH,
    Commands,
    config_option,
    echo_table,
    expert_option,
    hub_config_option,
    json_option,
    load_hub_config,
    models_option,
    note,
    note_missing_expert,
    table_options,
    threads_option,
)
from edge_app.cli.bundle import bundle
from edge_app.cli.camera import camera
from edge_app.cli.catalog import catalog
from edge_app.cli.hub import hub
from edge_app.cli.models import models
from edge_app.cli.notify import notify
from edge_app.cli.people import people
from edge_app.cli.planogram import planogram
from edge_app.features import FEATURE_NAMES, feature_named

if TYPE_CHECKING:
    from edge_app.api import Analyzer
    from edge_app.core.spreadsheets import Hints

TASKS = click.Choice(FEATURE_NAMES)
task_option = click.option("--task", type=TASKS, required=True)


def analyzer_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        models_option,
        threads_option,
        expert_option,
        click.option("--min-score", type=click.FloatRange(0.01, 1), help="In place of the detection threshold."),
        click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates that could be either."),
        click.option("--in-store-code", "in_store_codes", multiple=True, help="A layout, such as 21IIIIIPPP.PP."),
        click.option("--catalog", type=PATH, help="The catalogue that names products."),
    ):
        command = option(command)
    return command


def open_analyzer(tasks: Sequence[str], use_expert: bool, **options: Any) -> "Analyzer":
    from edge_app.api import Analyzer
    from edge_app.core.heap import reuse_large_blocks

    reuse_large_blocks()
    analyzer = Analyzer(expert=use_expert, **options)
    if any(feature_named(task).uses_expert for task in tasks):
        note_missing_expert(analyzer.resources.expert_loader)
    return analyzer


@click.group(cls=Commands, commands=[bundle, camera, catalog, hub, models, notify, people, planogram])
@click.version_option(package_name="aisled")
def main() -> None:
    """Floor hazards, shelf contents, prices, barcodes and expiry dates from store cameras, over MQTT."""
    # FFmpeg and OpenCV print a stream's address, password and all, when it fails.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # The matrices here are small, and BLAS's idle threads would spin on the cores that the models need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(levelname)s %(message)s")


@main.command()
@config_option
@click.option("--replay", is_flag=True, help="Read files as fast as possible, and exit once every event is delivered.")
@expert_option
def run(config: Path, replay: bool, use_expert: bool) -> None:
    """Watch the cameras and publish what they see."""
    import cv2

    from edge_app.daemon.process import serve
    from edge_app.daemon.service import Daemon
    from edge_app.daemon.settings_keeper import Origin
    from edge_app.updates.central import ConfigFile

    file = ConfigFile(config, **({} if use_expert else {"expert": False}))
    logging.getLogger("edge_app").setLevel(logging.INFO)
    cv2.setNumThreads(1)  # each camera has a thread already, and OpenCV's own add two thirds to a still frame's CPU
    if replay:
        Daemon(file.in_force(), Origin()).replay()
    else:
        serve(file)


@main.command()
@task_option
@click.argument("paths", nargs=-1, required=True, type=PATH)
@json_option
@click.option("--draw", type=PATH, metavar="DIR", help="Save each picture there with its findings drawn.")
@click.option("--crop", is_flag=True, help="Each image is one product.")
@click.option("--planogram", "plan_file", type=PATH, help="With --task shelf: add each planned product's state.")
@click.option("--bay", help="The planogram's bay that the pictures show, if it has several.")
@table_options
@analyzer_options
def analyze(
    task: str,
    paths: tuple[Path, ...],
    as_json: bool,
    draw: Path | None,
    crop: bool,
    plan_file: Path | None,
    bay: str | None,
    hints: "Hints",
    **options: Any,
) -> None:
    """Run a task on images, folders and videos."""
    if crop and feature_named(task).identify and not options["catalog"]:
        raise click.UsageError("--crop names one product, so it needs --catalog")
    if (plan_file or bay) and not (plan_file and task == "shelf" and options["catalog"] and not crop):
        raise click.UsageError("to check a bay, give --task shelf, --catalog and --planogram, and leave out --crop")
    from edge_app.cli.analyze import analyze_paths
    from edge_app.core.planogram import read_planogram

    plan = read_planogram(plan_file, hints, note).bay(bay) if plan_file else None
    if not analyze_paths(open_analyzer([task], **options), task, crop, paths, as_json, draw, plan):
        raise SystemExit(1)


@main.command()
@task_option
@click.argument("folder", type=PATH)
@click.option("--split", help="Score only the rows of this split.")
@json_option
@analyzer_options
def evaluate(task: str, folder: Path, split: str | None, as_json: bool, **options: Any) -> None:
    """Score a task on a labelled folder. Its catalog.csv, if it has one, stands in for --catalog."""
    from edge_app.cli.evaluate import score_folder

    scores = score_folder(open_analyzer([task], **options), task, folder, split)
    if as_json:
        click.echo(json.dumps(scores))
    else:
        echo_table(list(scores.items()))


@main.command()
@config_option
@click.argument("folder", type=PATH)
def export(config: Path, folder: Path) -> None:
    """Save dismissed hazards as a labelled folder, to fine-tune on."""
    from edge_app.features.config import load_config
    from edge_app.features.hazard.dismissed import export_dismissed

    click.echo(f"{export_dismissed(load_config(config).state_dir, folder)} pictures are in {folder}")


@main.command()
@click.option("--keep", type=PATH, metavar="DIR", help="Keep the sample store and its config there.")
@click.option(
    "--live/--replay",
    default=None,
    help="Run in real time until Ctrl-C (the default on a terminal), or replay and end.",
)
def demo(keep: Path | None, live: bool | None) -> None:
    """Run the daemon on a rendered sample store, and show its events."""
    from edge_app.cli.demo import run_demo

    run_demo(keep, sys.stdin.isatty() and sys.stdout.isatty() if live is None else live)


@main.command()
@hub_config_option
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8080.")
def dashboard(config: Path | None, port: int | None) -> None:
    """Serve one web page for a whole store."""
    from edge_app.hub.server import run_dashboard

    site = load_hub_config(config)
    site.dashboard.port = site.dashboard.port if port is None else port
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), run_dashboard(site) as address:
        gc.set_threshold(20_000)  # a chain's board is a million objects, which the collector would often walk through
        click.echo(f"The dashboard is at {site.dashboard.public_url or address}")
        threading.Event().wait()


@main.command()
@config_option
@click.option(
    "--frames", type=PATH, metavar="DIR", help="Where to save each camera's frame. Default: a temporary folder."
)
def doctor(config: Path, frames: Path | None) -> None:
    """Check this device, and say how to mend what is wrong."""
    from tempfile import mkdtemp

    from edge_app.cli.doctor import examine

    levels = set()
    for verdict in examine(config, frames or Path(mkdtemp(prefix="aisled-"))):
        levels.add(verdict.level)
        click.echo(f"{verdict.level:5} {verdict.part:14} {verdict.text}")
    raise SystemExit(int("FAIL" in levels))


@main.command("bench")
@click.option("--task", "tasks", type=TASKS, multiple=True, help="Default: all.")
@click.option("--image", type=PATH, help="A picture of your own, in place of the rendered 720p samples.")
@click.option("--seconds", type=click.FloatRange(0, 600), default=2.0, show_default=True, help="For each task.")
@json_option
@analyzer_options
def bench_(tasks: tuple[str, ...], image: Path | None, seconds: float, as_json: bool, **options: Any) -> None:
    """Time each task on this board, stage by stage."""
    from edge_app.cli.bench import time_features
    from edge_app.core.images import read_image

    names = [name for name in FEATURE_NAMES if name in tasks or not tasks]
    timings = time_features(open_analyzer(names, **options), names, read_image(image) if image else None, seconds)
    if as_json:
        click.echo(json.dumps({task: asdict(one) for task, one in timings.items()}))
        return
    rows = [
        (task, f"{one.ms:.1f}", one.findings, ", ".join(f"{stage} {ms:.1f}" for stage, ms in one.stages.items()))
        for task, one in timings.items()
    ]
    echo_table([("task", "ms", "findings", "ms by stage"), *rows])
