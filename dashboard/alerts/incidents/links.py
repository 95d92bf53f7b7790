"""Where an incident points: to exactly the samples that it counted, and to the pages that explain them."""

from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.conditions.regression import PAST
from dashboard.alerts.incidents.diagnosis import scope_of, selected_by
from dashboard.alerts.models import Incident
from dashboard.alerts.readings import Diagnosis, reading_of
from dashboard.alerts.timeseries import TOOL
from dashboard.text.links import page_url
from ingest.series import tool_id


class Link(NamedTuple):
    text: str
    url: str


def samples(incident: Incident, end: datetime | None = None) -> Link:
    scope = scope_of(incident, end)
    text, start, params, page = CONDITIONS[incident.kind].samples(reading_of(incident), scope)
    return Link(text, page_url(incident.project, page, start=start, end=scope.end, **params, **selected_by(incident)))


def explaining(incident: Incident, found: Diagnosis, end: datetime | None = None) -> list[Link]:
    project, reading, scope = incident.project, reading_of(incident), scope_of(incident, end)
    links = [samples(incident, end)]
    for culprit in found.culprits[:1]:
        url = page_url(project, "group", culprit.group_id, start=scope.start, end=scope.end, **scope.filters)
        links.append(Link(_("Top failure"), url))
    for tool in [error.tool for error in found.errors[:1]] or selected_by(incident).get(TOOL, ())[:1]:
        url = page_url(project, "tool", tool_id(project.pk, tool), start=scope.start, end=scope.end, **scope.filters)
        links.append(Link(_("Tool"), url))
    if reading.against:
        name, older = reading.against
        others = {key: values for key, values in scope.filters.items() if key != name}
        sides = {"by": name, "baseline": older, "candidate": reading.labels[name]}
        url = page_url(project, "compare", start=scope.start - PAST, end=scope.end, **sides | others)
        links.append(Link(_("Compare model versions") if name == "version" else _("Compare releases"), url))
    return links
