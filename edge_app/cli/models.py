"""`aisled models`."""

import os
from pathlib import Path

import click

from edge_app.cli.base import PATH


@click.group()
def models() -> None:
    """Get the models that are too large to ship."""


@models.command()
@click.option("--from", "source", type=PATH, help="A folder with the expert's file or the hub's model.safetensors.")
@click.option("--to", "folder", type=PATH, help="Put it in this folder, such as one on a USB stick.")
def fetch(source: Path | None, folder: Path | None) -> None:
    """Get the expert, which makes product names and hazards surer. It downloads 372 MB and keeps 97 MB."""
    from tqdm import tqdm

    from edge_app.inference.expert import SYSTEM_FOLDER, expert_folders
    from edge_app.inference.expert_fetch import fetch_expert

    for_service = SYSTEM_FOLDER in expert_folders() and SYSTEM_FOLDER.is_dir()
    default = SYSTEM_FOLDER if for_service and os.access(SYSTEM_FOLDER, os.W_OK) else expert_folders()[0]
    # The delay keeps the bar away when there is nothing to download.
    with tqdm(desc="expert", unit="B", unit_scale=True, delay=0.1, mininterval=1) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        path = fetch_expert(folder or default, source, show)
    click.echo(f"The expert is at {path}")
    if for_service and path.parent == SYSTEM_FOLDER:
        click.echo("To let the service use it, run: sudo systemctl reload aisled")
    elif for_service and not folder:
        click.echo(f"To give it to the service too, run: sudo aisled models fetch --from {path.parent}")
