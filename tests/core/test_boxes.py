import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.boxes import as_xyxy, centres, near_pairs, sizes_wh

BOXES = st.lists(st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(1, 30)] * 2), max_size=25).map(
    lambda rows: as_xyxy((x, y, x + wide, y + tall) for x, y, wide, tall in rows)
)


@given(BOXES, BOXES)
def test_near_pairs_are_those_that_comparing_every_pair_finds(a, b):
    reach = sizes_wh(a) + 0.25  # never exactly at a centre
    every = np.argwhere((abs(centres(a)[:, None] - centres(b)) < reach[:, None]).all(2))
    assert sorted(np.column_stack(near_pairs(a, b, reach)).tolist()) == every.tolist()
