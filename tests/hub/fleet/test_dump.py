import shutil
import time
from contextlib import closing

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from edge_app import AisledError
from edge_app.backup.snapshot import changes_between, decoded
from edge_app.cli import main
from edge_app.hub.fleet import backup_rows
from edge_app.hub.record import tables
from edge_app.hub.record.actions import add_action
from edge_app.hub.record.database import Database
from tests.hub.record.store import Device, hub
from tests.support import ROOT, until, write_config


def command(folder, database, *arguments, ok=True):
    config = write_config(folder, [], state_dir="hub", dashboard=database)
    result = CliRunner().invoke(main, ["hub", *map(str, arguments), "--config", str(config)], catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result.output


def opened(folder, database):
    return closing(Database(database.get("database"), folder / "hub"))


def all_rows(connection):
    return {
        name: sorted(map(repr, connection.execute(select(table)))) for name, table in tables.metadata.tables.items()
    }


def test_a_running_hub_is_backed_up_and_comes_back_on_either_database(tmp_path, broker, database):
    file, fresh = tmp_path / "hub.backup", tmp_path / "fresh"
    with hub(tmp_path, broker, database) as reader, Device(tmp_path, broker) as device:
        device.watch()
        device.clean(device.spill(time.time() - 60))
        device.spill()
        alerts = until(
            lambda: [
                one for one in [reader.alerts()] if [len(row["pictures"]) for row in one] == [1, 1] and one[1]["closed"]
            ]
        )[0]
        with opened(tmp_path, database) as db:
            db.write_now(backup_rows.store, "leeds/aisle-7", 4, None, [("areas", "floor", b"\0\xff")])
            db.write_now(lambda connection: add_action(connection, store="leeds", action="retire", who="Ann"))
        command(tmp_path, database, "backup", file)
        assert "stop it first" in command(tmp_path, database, "restore", file, "--replace", ok=False)
    assert not file.stat().st_mode & 0o077
    assert "add --replace" in command(tmp_path, database, "restore", file, ok=False)
    command(fresh, {}, "restore", file)
    command(tmp_path, database, "restore", file, "--replace")
    with opened(tmp_path, database) as one, opened(fresh, {}) as other:
        assert one.read_now(all_rows) == other.read_now(all_rows)
        assert decoded(one.read_now(backup_rows.load, "leeds/aisle-7", 4)) == [("areas", "floor", b"\0\xff")]
    with hub(tmp_path, broker, database) as reader, Device(tmp_path, broker) as device:
        assert [row["key"] for row in reader.alerts()] == [row["key"] for row in alerts]
        assert reader.fetch("picture", key=alerts[0]["key"])[1].startswith(b"\xff\xd8")
        device.spill()
        until(lambda: len(reader.alerts()) == 3)


def test_a_released_history_restores_and_a_damaged_file_changes_nothing(tmp_path, database):
    released = shutil.copy(ROOT / "tests/released/f3cb25f/history.db", tmp_path)
    command(tmp_path, database, "restore", released)
    command(tmp_path, database, "backup", file := tmp_path / "hub.backup")
    for content in (
        b"",
        b"no database",
        file.read_bytes()[:50_000],
        (ROOT / "tests/released/f3cb25f/sample.catalog").read_bytes(),
    ):
        file.write_bytes(content)
        assert "nothing has changed" in command(tmp_path, database, "restore", file, "--replace", ok=False)
    with opened(tmp_path, database) as db:
        assert len(db.read_now(all_rows)["alerts"]) == 8
    assert "does not exist" in command(tmp_path / "elsewhere", {}, "backup", file, ok=False)
    for nowhere in (tmp_path / "missing" / "hub.backup", tmp_path):
        assert f"{nowhere} cannot be written" in command(tmp_path, database, "backup", nowhere, ok=False)


STATES = st.dictionaries(
    st.tuples(st.sampled_from("ab"), st.text("x\0é", max_size=2)), st.binary(max_size=3), max_size=5
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(states=st.lists(STATES, min_size=1, max_size=4))
def test_changes_add_up_to_the_device_s_state_and_an_older_backup_never_replaces_it(tmp_path, database, states):
    with opened(tmp_path, database) as db:
        db.write_now(backup_rows.forget, device := "leeds/aisle-7")
        for base, (old, new) in enumerate(zip([{}, *states], states, strict=False)):
            db.write_now(backup_rows.store, device, base + 1, base or None, changes_between(old, new))
        for generation, base in ((1, None), (len(states), None), (len(states) + 1, len(states) - 1)):
            with pytest.raises(AisledError, match="another backup"):
                db.write_now(backup_rows.store, device, generation, base, [("a", "late", b"")])
        rows = decoded(db.read_now(backup_rows.load, device, len(states)))
    assert {(table, key): value for table, key, value in rows} == states[-1]
