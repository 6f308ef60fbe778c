from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.outbox import Outbox
from edge_app.core.state import State


@given(st.lists(st.sampled_from(["routine", "alert", "deliver", "flush", "crash"]), max_size=25))
def test_the_outbox_keeps_order_alerts_and_unique_numbers_through_crashes(tmp_path_factory, steps):
    state = State(folder := tmp_path_factory.mktemp("state"))
    outbox, numbers, owed = Outbox(state, 1e6), [], set()
    for step in steps:
        if step in ("routine", "alert"):
            outbox.add(step, lambda seq: numbers.append(seq) or b"%d" % seq, step == "alert")
            owed |= {numbers[-1]} if step == "alert" else set()
        for key, _, payload in outbox.waiting(step == "deliver"):
            outbox.delivered(key)
            owed.discard(int(payload))
        if step in ("flush", "alert"):
            state.flush()
        if step == "crash":
            state.flush = lambda: None
            state.close()
            outbox = Outbox(state := State(folder), 1e6)
    waiting = [int(payload) for _, _, payload in outbox.waiting(100)]
    state.close()
    assert waiting == sorted(set(waiting)) and owed <= set(waiting) and numbers == sorted(set(numbers))


def test_a_full_outbox_drops_routine_events_first_and_counts_them(tmp_path):
    outbox = Outbox(state := State(tmp_path), 500)
    for topic in "ararrraaaa":
        outbox.add(topic, lambda seq: b"%098d" % seq, topic == "a")
    assert [int(payload) for _, _, payload in outbox.waiting(9)] == [3, 7, 8, 9, 10]
    assert outbox.dropped == {"routine": 4, "alert": 1}
    state.close()
