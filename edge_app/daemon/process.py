"""The daemon as a process: signals, reloads and systemd's watchdog."""

import logging
import os
import signal
import time
from contextlib import suppress

from edge_app.backup.take_up import take_up
from edge_app.core import heap
from edge_app.core.errors import AisledError
from edge_app.daemon import system
from edge_app.daemon.service import HUNG_S, Daemon
from edge_app.daemon.settings_keeper import Origin, settings_to_start_on, withdraw
from edge_app.updates.central import ConfigFile

log = logging.getLogger(__name__)
POLL_S = 0.1
"""How soon a signal is acted on."""
FEEDS_A_TIMEOUT = 4
"""systemd asks for two in each of its watchdog's timeouts; with four, one late feed costs no restart."""
GIVE_UP_S = 120
"""With no watchdog to restart it, a hung daemon exits after this long."""


def serve(file: ConfigFile) -> None:
    """Run until SIGTERM or SIGINT. SIGHUP loads the config again, and a bad one leaves the old in force."""
    signals: list[int] = []
    heap.keep_the_heap_small()
    daemon, last_good = _newest_daemon(file), None
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    while True:
        heap.return_memory()
        with daemon:
            system.notify_systemd("READY=1")
            again = _supervise(daemon, file, signals)
            system.notify_systemd("RELOADING=1" if again else "STOPPING=1")
        if not again:
            return
        if not (last_good and daemon.settings.on_trial):
            last_good = daemon.config, daemon.settings.origin
        del daemon
        heap.return_memory()
        try:
            daemon = _newest_daemon(file)
            log.info("the config is reloaded")
        except AisledError as error:
            daemon = Daemon(*last_good)
            daemon.refuse_config(error)


def _newest_daemon(file: ConfigFile) -> Daemon:
    """On the central settings if they work, else on those before them, and else on the config file alone."""
    take_up(local := file.local())
    while True:
        settings, on_trial = settings_to_start_on(local.state_dir)
        if not settings:
            return Daemon(local, Origin(file))
        try:
            return Daemon(file.with_settings(settings), Origin(file, settings))
        except AisledError as error:
            fault = str(error)
        if not on_trial:
            log.error("the central settings are left out: %s", fault)
            return Daemon(local, Origin(file, fault=fault))
        with suppress(OSError):
            withdraw(local.state_dir, f"the daemon does not start on them: {fault}")


def _supervise(daemon: Daemon, file: ConfigFile, signals: list[int]) -> bool:
    """Returns whether to start again."""
    watchdog, fed = system.watchdog_seconds(), 0.0
    while True:
        time.sleep(POLL_S)
        feed_is_due = watchdog and time.monotonic() - fed > watchdog / FEEDS_A_TIMEOUT
        if watchdog and feed_is_due and not daemon.stuck(min(HUNG_S, watchdog / 2)):
            system.notify_systemd("WATCHDOG=1")
            fed = time.monotonic()
        if not watchdog and (stuck := daemon.stuck(GIVE_UP_S)):
            log.critical("%s has hung; stopping, so that the aisle shows as unwatched", stuck[0])
            os._exit(1)
        while signals:
            if signals.pop() != signal.SIGHUP:
                return False
            try:
                daemon.check_config(file.with_settings(daemon.settings.origin.settings))
                return True
            except AisledError as error:
                daemon.refuse_config(error)
        if daemon.restart_wanted.is_set():
            return True
