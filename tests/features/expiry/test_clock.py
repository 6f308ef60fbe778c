"""A device with no clock, and the hub that gives it one."""

from urllib.request import urlopen

from click.testing import CliRunner

from edge_app.cli import main
from edge_app.core.config import Site
from edge_app.hub.server import run_dashboard
from tests.support import Running, Scene, patched, until, write_config

NO_CLOCK = """
import datetime as dates
from edge_app.core.clock import Clock
Clock.__init__.__defaults__ = (lambda: False, lambda: dates.datetime(1970, 1, 1, tzinfo=dates.UTC), Clock.__init__.__defaults__[2] / "none")
"""


def connected(url):
    with urlopen(f"{url}metrics") as response:
        return "aisled_broker_connected 1.0" in response.read().decode()


def test_health_names_the_missing_order_and_clock_and_the_hub_mends_the_clock(tmp_path, store, broker, heard):
    config = write_config(tmp_path, [Scene(tmp_path / "scene", store.back(3)).camera("expiry")], broker.url)
    site = Site(store="leeds", state_dir=tmp_path / "hub", mqtt={"url": broker.url}, dashboard={"port": 0})
    with run_dashboard(site) as url:
        until(lambda: connected(url), "the hub to connect")
        with Running(config, program=patched(NO_CLOCK)):
            after = " ".join(heard.health(lambda health: health["clock"] != "unset")["problems"])
    before = " ".join(heard.json("health")[0]["problems"])
    assert "date_order is not set" in before and "clock is not set" in before
    assert "date_order is not set" in after and "clock is not set" not in after


def test_doctor_warns_of_a_missing_order(tmp_path, store):
    cameras = [Scene(tmp_path / "scene", store.back(3)).camera("expiry")]

    def report(**settings):
        config = write_config(tmp_path, cameras, **settings)
        return CliRunner().invoke(main, ["doctor", "--config", config, "--frames", str(tmp_path)]).stdout

    assert "date_order is not set" in report() and "date_order" not in report(date_order="dmy")
