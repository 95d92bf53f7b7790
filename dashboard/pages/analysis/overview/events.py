"""The top of the overview: one headline for each event, whether a rule noticed it, the figures show it, or both."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.incidents import wording
from dashboard.alerts.incidents.diagnosis import scope_of
from dashboard.alerts.models import Incident, Severity
from dashboard.alerts.readings import diagnosis_of, reading_of
from dashboard.diagnosis import headlines
from dashboard.diagnosis.outages import FailingTool
from dashboard.diagnosis.ranking import DroppedTools
from dashboard.pages.ui.filters import Filters
from dashboard.samples import groups
from dashboard.text import findings
from dashboard.text.formatting import moment
from dashboard.text.headlines import (
    Headline,
    also_failing,
    commonest_error,
    commonest_failure,
    describe,
    lost,
    repair_advice,
)

MOST_INCIDENTS = 3


@dataclass(frozen=True)
class TopLine:
    headline: Headline
    url: str
    # The most severe of the open incidents about it.
    incident: Incident | None = None


def events(filters: Filters, news: Sequence[headlines.News], causes: Sequence[Sequence[Incident]]) -> list[TopLine]:
    """`causes` are the open incidents, grouped by cause and the most severe first. Their events lead."""
    found: list[TopLine] = []
    zone, shown = filters.scope.project.zone, 0
    # The news of a past period is not what is firing now.
    current = list(news) if filters.is_live else []
    covered: list[headlines.News] = []
    for alike in causes:
        same = [(one, incident) for one in current if (incident := _first_about(alike, one))]
        precise = [(one, incident) for one, incident in same if _is_precise(one, incident)]
        untold = [(one, incident) for one, incident in precise if one not in covered]
        if (precise and not untold) or shown == MOST_INCIDENTS:
            continue
        shown += 1
        found += [_event(filters, describe(one, filters.now, zone), incident) for one, incident in untold]
        if not precise:
            found.append(_event(filters, _of(filters, alike[0], [one for one, _ in same]), alike[0]))
        covered += [one for one, _ in same]
    return found + [_event(filters, describe(one, filters.now, zone)) for one in news if one not in covered]


def _first_about(incidents: Sequence[Incident], news: headlines.News) -> Incident | None:
    return next((incident for incident in incidents if _is_about(incident, news)), None)


def _is_precise(news: headlines.News, incident: Incident) -> bool:
    """It names the tool or version of the same trouble, and its figure is the one that the rest of the page shows."""
    if isinstance(news, FailingTool):
        sums = {"execution_errors": news.errors, "executions": news.executions}
        excess = CONDITIONS[incident.kind].excess(reading_of(incident), sums, news.last_ran - news.period.start)
        return not news.has_recovered and excess > 0
    return isinstance(news, headlines.WorseVersion)


def _event(filters: Filters, headline: Headline, incident: Incident | None = None) -> TopLine:
    return TopLine(headline, filters.url(headline.page, *headline.args, **headline.params), incident)


def _is_about(incident: Incident, news: headlines.News) -> bool:
    found, place = diagnosis_of(incident), incident.place
    causes = [(one.kind, one.cause) for one in found.culprits]
    match news:
        case FailingTool(commonest, period=period) if period.end > incident.started_at:
            return any(one.tool_id == commonest.tool.pk for one in found.errors[:1])
        case headlines.WorseVersion(_, succession, cause=headlines.Cause(key=key)):
            return key in causes and place.get("version", succession.new) == succession.new
        case (
            headlines.WorsePeriod(cause=headlines.Cause(key=key))
            | headlines.UnhandledFault(cause=headlines.Cause(key=key))
        ):
            return key in causes[:1]
        case DroppedTools(model, provider):
            is_there = (place.get("model"), place.get("provider", provider)) == (model, provider)
            return is_there and reading_of(incident).show == "no_calls"
    return False


def _of(filters: Filters, incident: Incident, replaced: Sequence[headlines.News]) -> Headline:
    """In the words of its alert, with what its commonest failure has cost so far."""
    found, zone = diagnosis_of(incident), filters.scope.project.zone
    details = [_("It began at %s.") % moment(incident.started_at, filters.now, zone)]
    for error in found.errors[:1]:
        details.append(commonest_error(error.type, error.message))
    for culprit in found.culprits[:1]:
        details.append(commonest_failure(findings.name(culprit.kind, culprit.cause, culprit.place)))
        since = scope_of(incident).during(incident.started_at.replace(second=0, microsecond=0), filters.scope.end)
        for item in groups.largest(since, [culprit.group_id]) if filters.is_live else ():
            details += [lost(item.cost_usd, item.unpriced), repair_advice([item])]
    details += [also_failing(one) for one in replaced if isinstance(one, FailingTool)]
    lead, detail = f"{wording.headline(incident)}.", " ".join(filter(None, details))
    is_critical = incident.severity == Severity.CRITICAL
    return Headline("bad" if is_critical else "warn", lead, "", "incident", (incident.pk,), detail=detail)
