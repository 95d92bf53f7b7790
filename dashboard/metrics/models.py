from django.db import models

from ingest.models import Project


class JobRun(models.Model):
    """When a periodic job last finished."""

    name = models.TextField(primary_key=True)
    finished_at = models.DateTimeField()
    seconds = models.FloatField()

    class Meta:
        db_table = "job_run"


class Arrival(models.Model):
    """How many attempts reached the rollups in a minute, whatever their own times."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False)
    minute = models.DateTimeField()
    attempts = models.BigIntegerField()

    class Meta:
        db_table = "arrival"
        constraints = [models.UniqueConstraint(fields=["project", "minute"], name="arrival_once")]
