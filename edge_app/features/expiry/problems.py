"""What keeps a camera's dates from being judged, for `health` and `doctor`."""

from edge_app.core.clock import Clock
from edge_app.features.expiry.settings import ExpirySettings


def expiry_problems(settings: ExpirySettings, clock: Clock) -> list[str]:
    problems = []
    if not settings.date_order:
        problems.append(
            "date_order is not set, so a date such as 03.04.27 raises an alert only once its latest reading is due; "
            "set it to dmy, mdy or ymd"
        )
    # A production line compares with the expected date, and needs no clock.
    if clock.source == "unset" and not settings.expected_date:
        problems.append(
            "the clock is not set, so no pack is judged expired; "
            "run `sudo timedatectl set-ntp true`, fit a clock battery, or run the dashboard"
        )
    return problems
