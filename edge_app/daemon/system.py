"""What the daemon asks of, and tells, the operating system."""

import os
import socket
from contextlib import suppress
from pathlib import Path


def temperature_c() -> float | None:
    with suppress(OSError, ValueError):
        return int(Path("/sys/class/thermal/thermal_zone0/temp").read_text()) / 1000
    return None


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.sendto(
                message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address
            )


def watchdog_seconds() -> float | None:
    return int(os.environ["WATCHDOG_USEC"]) / 1e6 if "WATCHDOG_USEC" in os.environ else None


def has_memory_controller(cgroups: Path = Path("/sys/fs/cgroup")) -> bool | None:
    """Whether systemd can limit a service's memory; None where there are no cgroups.

    The kernel's command line does not tell: a Pi's firmware adds `cgroup_disable=memory` whatever the user adds.
    """
    if (unified := cgroups / "cgroup.controllers").exists():
        return "memory" in unified.read_text().split()
    return (cgroups / "memory").is_dir() if (cgroups / "cpu").is_dir() else None
