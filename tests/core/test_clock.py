from datetime import UTC, datetime, timedelta

import pytest

from edge_app.core.clock import Clock
from edge_app.core.errors import AisledError

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
STALE, NEVER_SET = NOW - timedelta(40), datetime(1970, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("synchronised", "board", "battery", "hub", "source", "believed"),
    [
        (True, NOW, STALE, (STALE, True), "synchronised", NOW),
        (False, NEVER_SET, STALE, (NOW, True), "hub", NOW),
        (False, STALE, NOW, None, "battery", NOW),
        (False, NOW, STALE, None, "unchecked", NOW),
        (False, STALE, NEVER_SET, None, "unchecked", STALE),
        (False, STALE, None, (NOW, False), "unchecked", NOW),
        (False, NOW, None, (STALE, False), "unchecked", NOW),
        (False, NEVER_SET, NEVER_SET, None, "unset", None),
    ],
)
def test_the_best_plausible_source_is_believed(tmp_path, synchronised, board, battery, hub, source, believed):
    if battery:
        (tmp_path / "rtc").write_text(f"{battery.timestamp():.0f}\n")
    clock = Clock(lambda: synchronised, lambda: board, tmp_path / "rtc")
    if hub:
        clock.hear_from_hub(*hub)
    assert (clock.source, clock.local_day(board)) == (source, believed and believed.astimezone().date())


def test_a_hub_whose_own_clock_is_unset_is_not_believed():
    with pytest.raises(AisledError, match="set the sender's clock"):
        Clock().hear_from_hub(NEVER_SET, checked=True)
