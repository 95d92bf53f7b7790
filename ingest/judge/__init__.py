"""The judge: an Exchange becomes a Verdict, with no model call and no network."""

from ingest.judge.attempt import judge
from ingest.judge.repair import RepairBudget
from ingest.judge.validators import schema_problem

__all__ = ["RepairBudget", "judge", "schema_problem"]
