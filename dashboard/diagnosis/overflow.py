"""Which names were counted as "(other)" in a period, because the project passed a day's limit on new ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, Value

from dashboard.diagnosis.versions import SeenSeries
from dashboard.metrics import query
from dashboard.metrics.scope import Scope
from dashboard.rollups.tables import TOOLS
from ingest.models import Group, Tool
from ingest.series import DIMENSIONS, OTHER, tool_id


@dataclass(frozen=True)
class Folded:
    dimensions: list[str]
    groups: bool
    tools: bool


def folded(scope: Scope, series: Sequence[SeenSeries]) -> Folded:
    active = [one for one in series if one.last_seen >= scope.start and one.first_seen < scope.end]
    seen = Q(project=scope.project, last_seen__gte=scope.start, first_seen__lt=scope.end)
    other_tool = tool_id(scope.project.pk, OTHER)
    groups = Group.objects.filter(seen, Q(tool=OTHER) | Q(path=OTHER) | Q(cause=OTHER)).values_list(Value("groups"))
    found = {name for (name,) in groups[:1].union(Tool.objects.filter(pk=other_tool).values_list(Value("tools")))}
    return Folded(
        [name for name in DIMENSIONS if any(getattr(one, name) == OTHER for one in active)],
        "groups" in found,
        "tools" in found and bool(query.sums(TOOLS, scope, ["offered"], ["tool_id"], only={"tool_id": [other_tool]})),
    )
