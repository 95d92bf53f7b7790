"""Whether Toolvitals itself is well: what arrives, what is lost, how far the jobs lag and how much room is used."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Max, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard import jobs
from dashboard.accounts.access import ProjectRequest, admin_page
from dashboard.metrics.models import Arrival
from dashboard.pages.settings.budget import BudgetForm
from dashboard.rollups.buckets import DAY, MINUTE
from dashboard.upkeep import budget, disk_space, usage
from dashboard.upkeep.job import LOGS_KEPT
from ingest.models import Loss, Project

_MINUTES_CHARTED = 60
_MINUTES_IN_RATE = 5
_REASONS_SHOWN = 50
_JOB_IS_LATE = timedelta(minutes=3)


def _arrivals(project: Project, now: datetime) -> dict[str, Any]:
    counts = dict(Arrival.objects.filter(project=project, minute__gt=now - DAY).values_list("minute", "attempts"))
    minutes = [now.replace(second=0, microsecond=0) - n * MINUTE for n in reversed(range(_MINUTES_CHARTED))]
    peak = max(counts.get(minute, 0) for minute in minutes)
    recent = minutes[-_MINUTES_IN_RATE - 1 :]
    return {
        "per_minute": sum(counts.get(minute, 0) for minute in recent) / ((now - recent[0]) / MINUTE),
        "today": sum(counts.values()),
        "peak": peak,
        "start": minutes[0],
        "bars": [
            {"x": x, "minute": minute, "count": counts[minute], "height": max(100 * counts[minute] // peak, 1)}
            for x, minute in enumerate(minutes)
            if counts.get(minute, 0) > 0
        ],
    }


def _losses(project: Project) -> dict[str, Any]:
    losses = Loss.objects.filter(project=project)
    rejections = losses.exclude(source=Loss.SDK)
    reasons = rejections.values("source", "key_name", "reason").annotate(total=Sum("count"), last=Max("last_at"))
    return {
        "days": LOGS_KEPT.days,
        "rejected": rejections.aggregate(total=Sum("count", default=0))["total"],
        "reasons": reasons.order_by("-total", "reason")[:_REASONS_SHOWN],
        "drops": losses.filter(source=Loss.SDK).aggregate(
            total=Sum("count", default=0), senders=Count("pk"), last=Max("last_at")
        ),
    }


def _job(run: jobs.LastRun, now: datetime) -> dict[str, Any]:
    return {
        "title": _(jobs.JOBS[run.name].title),
        "seconds_ago": max((now - run.finished_at).total_seconds(), 0),
        "took_ms": run.seconds * 1000,
        "late": now - run.finished_at > _JOB_IS_LATE,
    }


def _machine(used: usage.DatabaseSize, now: datetime) -> dict[str, Any]:
    free, size = disk_space.measure() or (None, None)
    return {
        "jobs": [_job(run, now) for run in jobs.last_runs()],
        "parts": used.parts.items(),
        "total": used.total,
        "free": free,
        "size": size,
    }


@admin_page
def system(request: ProjectRequest) -> HttpResponse:
    project, now = request.project, timezone.now()
    use = budget.use_of(project)
    form = BudgetForm(request.POST or None, initial=BudgetForm.initial_for(use))
    if form.is_bound and not request.user.is_superuser:
        raise PermissionDenied
    if form.is_valid():
        form.save(use)
        messages.success(request, _("Saved. The budget holds within a minute."))
        return redirect("system", project.slug)
    status, used = jobs.status(project, now), usage.of(project)
    context = {
        "arrivals": _arrivals(project, now),
        "status": status,
        "lag_seconds": status.rolled_up_at and max((now - status.rolled_up_at).total_seconds(), 0),
        "attempts_kept": used.attempts,
        "bytes_used": used.share,
        "use": use,
        "budget_form": form if request.user.is_superuser else None,
        "machine": _machine(used, now) if request.user.is_superuser else None,
    }
    return render(request, "settings/system.html", {"section": "settings", **context, **_losses(project)})
