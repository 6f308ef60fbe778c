"""Expiry dates printed on packs."""

from edge_app.features.base import Feature
from edge_app.features.expiry.commands import COMMANDS
from edge_app.features.expiry.events import EXPIRY, ExpiryDetails
from edge_app.features.expiry.problems import expiry_problems
from edge_app.features.expiry.scoring import DateLabel, score_dates
from edge_app.features.expiry.settings import ExpirySettings
from edge_app.features.expiry.task import ExpiryTask
from edge_app.features.expiry.tracker import ExpiryTracker
from edge_app.features.resources import Resources


def _make_task(resources: Resources, settings: ExpirySettings) -> ExpiryTask:
    locator, reader = resources.model("date_locator"), resources.model("date_reader")
    return ExpiryTask(locator, reader, settings.date_order, resources.min_score)


FEATURE = Feature(
    name="expiry",
    models=("date_locator", "date_reader"),
    settings=ExpirySettings,
    make_task=_make_task,
    make_tracker=ExpiryTracker,
    problems=expiry_problems,
    commands=COMMANDS,
    alert_kinds=(EXPIRY,),
    label=DateLabel,
    score=score_dates,
    findings_key="dates",
    sample=lambda store: store.back(0),
    details=ExpiryDetails,
    reports=True,
    rates={"fixed": 2, "moving": 2},
)
