"""Sends the demo's traffic through the real pipeline."""

from datetime import datetime, timedelta

from dashboard.demo import shop, stories, traffic
from dashboard.metrics import rollups
from ingest import pipeline
from ingest.models import Project

NAME = "Demo: lamp shop"
HOURS = 14 * 24
OPERATIONS_AN_HOUR = 150


def create() -> Project:
    return Project.named(NAME, is_demo=True, prices=stories.PRICES, sensitive_tools=[shop.SENSITIVE_TOOL])


def fill(
    project: Project, end: datetime, *, hours: int = HOURS, operations: int = OPERATIONS_AN_HOUR, planted: bool = True
) -> datetime:
    """Newest first, so that the overview is ready soonest. Filling again adds nothing. Returns the traffic's start."""
    for newest in range(0, hours, 12):
        ages = range(newest, min(newest + 12, hours))
        records = [record for age in ages for record in traffic.hour(end, age, operations, planted=planted)]
        pipeline.ingest(project, records, "demo")
    rollups.catch_up()
    return end - timedelta(hours=hours)
