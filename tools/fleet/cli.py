"""The technician's commands of `aisled-tools`."""

from pathlib import Path
from typing import Any

import click

from edge_app.cli.base import PATH, config_option, echo_table, note, table_options
from edge_app.core.errors import AisledError
from edge_app.core.spreadsheets import Hints

table_argument = click.argument("table", metavar="DEVICES_CSV", type=PATH)
device_option = click.option("--device", "only", multiple=True, help="Only this device. Default: all.")
timeout_option = click.option(
    "--timeout", type=click.FloatRange(1), default=900, show_default=True, help="Seconds for each device."
)


@click.command()
@table_argument
@table_options
@click.option("--output", type=PATH, required=True, help="A folder to keep: it holds the passwords.")
@click.option("--broker", required=True, metavar="URL", help="mqtts://host:port")
@click.option("--ca", type=PATH, help="The certificate that signed the broker's. Default: both are made for you.")
@click.option("--public-ca", is_flag=True, help="The broker's certificate is one that the system trusts.")
@click.option("--trusted-network", is_flag=True, help="Allow mqtt://, which sends the logins in clear text.")
@click.option("--hub", metavar="URL", help="https://host:port, to write a hub's config and certificate too.")
@click.option("--database", metavar="URL", help="postgresql://user@host/name, for that hub. Default: SQLite.")
@click.option("--key", type=PATH, multiple=True, help="A signing key that the devices will trust. Default: as before.")
@click.option("--catalog", type=PATH, help="The first catalogue, for devices that need one.")
def provision(
    table: Path, hints: Hints, output: Path, key: tuple[Path, ...], catalog: Path | None, **addresses: Any
) -> None:
    """Write each device's config and password, and the broker's logins, ACL and certificate."""
    from edge_app.updates.keys import load_key, public_line
    from tools.fleet.certificates import strict_fault
    from tools.fleet.plan import read_devices
    from tools.fleet.provision import Servers, write_fleet

    devices, servers = read_devices(table, hints, note), Servers(**addresses)
    write_fleet(devices, output, servers, [public_line(load_key(path)) for path in key], catalog)
    if servers.ca and (fault := strict_fault(servers.ca)):
        click.echo(
            f"Warning: Python 3.13, as on Raspberry Pi OS Trixie, will refuse {servers.ca}: {fault}. "
            "Issue it again with that mended, or provision a new folder without --ca.",
            err=True,
        )
    rows = [(one.key, camera["name"], " ".join(camera["tasks"])) for one in devices for camera in one.cameras]
    echo_table([("device", "camera", "tasks"), *rows])


@click.command()
@table_argument
@click.argument("folder", type=PATH)
@table_options
@device_option
@click.option("--card", type=PATH, metavar="ROOTFS", help="Write one device's files to its mounted SD card.")
@click.option("--ssh-config", type=PATH, help="In place of ~/.ssh/config.")
@click.option("--target", default="/etc/aisled", show_default=True, help="The config's folder on the devices.")
def deliver(
    table: Path,
    folder: Path,
    hints: Hints,
    only: tuple[str, ...],
    card: Path | None,
    ssh_config: Path | None,
    target: str,
) -> None:
    """Put what `provision` wrote in FOLDER on the devices, over SSH to each row's host."""
    from tools.fleet.delivery import onto_card, over_ssh
    from tools.fleet.plan import read_devices

    devices = [one for one in read_devices(table, hints) if not only or one.name in only or one.key in only]
    if unknown := set(only) - {name for one in devices for name in (one.name, one.key)}:
        raise AisledError(f"{table} lists no device {', '.join(sorted(unknown))}; check the name, or add a row for it")
    if card and len(devices) > 1:
        raise AisledError(f"{len(devices)} devices match; name one with --device, as store/device if need be")
    failed = False
    for device in devices:
        files = folder / "devices" / device.key
        try:
            if not (files / "aisled.toml").exists():
                raise AisledError(f"{files} has no config; run `provision` first")
            if card:
                onto_card(files, card, target)
            elif "host" in device.settings:
                over_ssh(files, device.settings["host"], ssh_config, target)
            else:
                raise AisledError("it has no host; add one to the CSV, or use --card")
            click.echo(f"{device.key}: delivered")
        except AisledError as error:
            click.echo(f"{device.key}: FAILED: {error}")
            failed = True
    raise SystemExit(int(failed))


@click.command()
@click.argument("bundle", type=PATH)
@config_option
@device_option
@timeout_option
def rollout(bundle: Path, config: Path, only: tuple[str, ...], timeout: float) -> None:
    """Update a store's devices over MQTT: one first, stopping at the first failure."""
    from edge_app.features.config import load_site
    from tools.fleet.chain import taking_turns
    from tools.fleet.rollout import roll_out_file
    from tools.fleet.waves import needs_attention

    site = load_site(config)
    with taking_turns(config):
        results = roll_out_file(site, bundle, only, timeout)
    echo_table([("device", "result"), *results.items()])
    raise SystemExit(int(any(map(needs_attention, results.values()))))


@click.command()
@click.argument("device")
@config_option
def retire(device: str, config: Path) -> None:
    """Clear a switched-off device's retained topics."""
    from edge_app.features.config import load_site
    from tools.fleet.store import open_store

    with open_store(load_site(config), [device]) as store:
        click.echo(f"{store.retire(device)} topics are cleared")
