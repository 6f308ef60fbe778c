"""Putting a device's files in place, over SSH or on its SD card. Its state folder is never touched."""

import io
import shlex
import subprocess
import tarfile
from pathlib import Path

from edge_app.core.errors import AisledError
from edge_app.core.files import replace_file

ETC = "/etc/aisled"
# Each file is renamed into place, the config last. The unit gives the service's group its rights at each start.
SCRIPT = """set -e
umask 027
mkdir -p "$1" && cd "$1"
rm -rf .incoming && mkdir .incoming
tar -x --no-same-owner -C .incoming
sync
mv .incoming/aisled.toml .aisled.toml && mv .incoming/* . && mv .aisled.toml aisled.toml && rmdir .incoming
if [ "$1" = /etc/aisled ] && [ -f /etc/systemd/system/aisled.service ]; then systemctl restart aisled; fi
"""


def over_ssh(folder: Path, host: str, ssh_config: Path | None, target: str = ETC) -> None:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path in folder.iterdir():
            archive.add(path, path.name, filter=lambda member: member.replace(mode=0o640))
    remote = f'$([ "$(id -u)" = 0 ] || echo sudo -n) sh -c {shlex.quote(SCRIPT)} sh {shlex.quote(target)}'
    options = ["-o", "BatchMode=yes", "-o", "ConnectTimeout=15", *(["-F", str(ssh_config)] if ssh_config else [])]
    result = subprocess.run(
        ["ssh", *options, "--", host, remote], input=packed.getvalue(), capture_output=True, check=False
    )
    if result.returncode:
        cause = (result.stderr.decode(errors="replace").strip().splitlines() or ["no reason given"])[-1]
        raise AisledError(f"{cause}; check that `ssh {host} sudo true` works with no prompt")


def onto_card(folder: Path, root: Path, target: str = ETC) -> None:
    if not (root / "etc").is_dir():
        raise AisledError(f"{root} has no etc folder; give the card's second partition, usually named rootfs")
    (place := root / target.lstrip("/")).mkdir(0o750, parents=True, exist_ok=True)
    for path in sorted(folder.iterdir(), key=lambda path: path.name == "aisled.toml"):
        replace_file(place / path.name, path.read_bytes(), 0o640)
