from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.payloads import Pose
from edge_app.core.state import SET_ASIDE, State, read_state
from edge_app.core.table import Table
from edge_app.render.sample_store import SPILL_BOX
from tests.support import brief

POSES = Table[Pose]("poses", Pose, most_rows=3)


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.none() | st.integers(0, 9)), max_size=12))
def test_a_table_is_a_dict_of_its_newest_rows_that_outlives_a_restart(tmp_path_factory, changes):
    folder, expected = tmp_path_factory.mktemp("state"), {}
    with closing(State(folder)) as state:
        rows = POSES.open(state)
        for key, x in changes:
            if x is None:
                rows.delete(key)
                expected.pop(key, None)
            else:
                rows.put(key, pose := Pose(x=x, y=0, yaw=0))
                expected = dict(list((expected | {key: pose}).items())[-3:])
        assert rows.items() == list(expected.items())
    assert POSES.read(folder) == expected


def test_a_row_that_does_not_parse_is_set_aside_and_reported(tmp_path):
    with closing(State(tmp_path)) as state:
        state.put("poses", "bad", b'{"x": "far"}')
        POSES.open(state).put("good", pose := Pose(x=1, y=2, yaw=3))
        assert POSES.open(state).items() == [("good", pose)] and "'poses'" in state.damage
    stored = read_state(tmp_path)
    assert list(stored["poses"]) == ["good"] and stored[SET_ASIDE] == {"poses/bad": b'{"x": "far"}'}


@pytest.mark.parametrize("table", ["alerts", "retained", "views", "areas", "counters", "replies", "outbox"])
def test_garbled_rows_neither_stop_a_start_nor_hide_a_spill(rig, store, table):
    floor, soiled = rig("hazard"), store.floor(SPILL_BOX)
    (opened,) = floor.show(soiled, 6)
    floor.command("set_zones", camera="floor")
    floor.command("acknowledge", alert=opened["alert"])
    keys = list(floor.state.tables[table])
    for key in keys:
        floor.state.put(table, key, b"\xff{")
    floor.restart()
    assert keys and not any("close" in name for name in brief(floor.show(soiled, 6)))
    assert len(floor.book) == (2 if table == "alerts" else 1)
    for alert in floor.book.sources():
        assert floor.command("resolve", alert=alert)["ok"]
