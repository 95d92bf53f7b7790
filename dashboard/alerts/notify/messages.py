"""What is said about an incident, before any channel gives it a shape. It holds no prompt and no model's output."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec
from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.alerts import phrases
from dashboard.alerts.channels.base import Message
from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.incidents import diagnosis, grouping, links, report, wording
from dashboard.alerts.models import Channel, Ending, Event, Incident, Severity, State
from dashboard.alerts.readings import Clock, Diagnosis, Figure, reading_of
from dashboard.text import findings, formatting
from dashboard.text.links import page_url

_MOST_LISTED = 5

Occasion = Literal["opened", "escalated", "reminder", "partly_resolved", "acknowledged", "superseded", "resolved"]
Facts = list[tuple[str, str]]


class Announcement(msgspec.Struct, frozen=True):
    """What a message is about. Its words and figures are made from this when it is sent."""

    occasion: Occasion
    # The incident under whose name the receiver files it.
    thread: int
    # The first heads the message.
    incidents: list[int]
    ended: list[int] = []


def _time(incident: Incident, at: datetime, now: datetime) -> str:
    return f"{formatting.moment(at, now, incident.project.zone)} {incident.project.time_zone}"


def _listed(incidents: Sequence[Incident]) -> str:
    more = len(incidents) - _MOST_LISTED
    return "; ".join([*map(wording.headline, incidents[:_MOST_LISTED]), *([_("%d more") % more] if more > 0 else [])])


def _ending(incident: Incident) -> str:
    event = incident.events.filter(code=Event.Code.RESOLVED).last()
    return wording.ending(incident, event) if event else ""


def _figures(incident: Incident, figure: Figure, found: Diagnosis, now: datetime) -> Facts:
    condition, reading = CONDITIONS[incident.kind], reading_of(incident)
    before = condition.figure_text(reading, found.before) if found.before else ""
    if reading.against:
        name, label = reading.against
        before = _("%(figure)s on %(name)s %(label)s") % {"figure": before, "name": name, "label": label or _("(none)")}
    fired = (_("When it fired"), condition.figure_text(reading, reading.figure))
    if incident.resolved_at:
        over = _("Over since %s.") % _time(incident, incident.ended_at or incident.resolved_at, now)
        return [(_("Before"), before), fired, (_("Now"), f"{over} {_ending(incident)}".strip())]
    if figure.value is None:
        return [(_("Before"), before), fired, (_("Now"), _("No recent traffic to measure"))]
    present, metric = condition.figure_text(reading, figure), condition.metric(reading)
    if incident.rule and not (metric.over or metric.percentile):
        present = _("%(sum)s in %(window)s") % {"sum": present, "window": phrases.duration(incident.rule.window)}
    return [(_("Before"), before), (_("Now"), present)]


def _where(incident: Incident) -> str:
    where = phrases.labelled(incident.place) or phrases.filtered(incident.filters)
    return f"{incident.project.name}: {where}" if where else incident.project.name


def _facts(incident: Incident, related: Sequence[Incident], figure: Figure, found: Diagnosis, now: datetime) -> Facts:
    facts = [
        (_("Where"), _where(incident)),
        (_("Since"), _time(incident, incident.started_at, now)),
        *_figures(incident, figure, found, now),
    ]
    for top in found.culprits[:1]:
        words = {"failure": findings.name(top.kind, top.cause, top.place), "count": formatting.count(top.count)}
        facts.append(
            (
                _("Top failure"),
                ngettext("%(failure)s, %(count)s time", "%(failure)s, %(count)s times", top.count) % words,
            )
        )
    facts += [(_("Top error"), wording.tool_error(error)) for error in found.errors[:1]]
    if found.runs:
        facts.append((_("Runs hit"), wording.runs_hit(found.runs)))
    if found.culprits or found.lost_usd or found.retry_usd:
        facts.append((_("Money lost"), wording.money_lost(found)))
    advice = wording.advice(incident, related, found)
    return [*facts, (_("What to do"), advice), (_("Rule"), incident.rule_name), (_("Also"), _listed(related))]


def _title(occasion: Occasion, incident: Incident, headline: str) -> str:
    patterns = {
        "escalated": _("Now critical: %s"),
        "reminder": _("Still firing: %s"),
        "partly_resolved": _("Partly resolved. Still open: %s"),
    }
    usual = _("Critical: %s") if incident.severity == Severity.CRITICAL else _("Warning: %s")
    title = patterns.get(occasion, usual) % headline
    if incident.state == State.ACKNOWLEDGED:
        return _("%s (acknowledged)") % title
    return _("%s (since resolved)") % title if incident.resolved_at else title


def _firing(about: Announcement, key: str, incidents: dict[int, Incident], now: datetime) -> Message:
    incident, *related = (incidents[pk] for pk in about.incidents)
    is_later = incident.is_open and incident.fired_at != now
    figure = CONDITIONS[incident.kind].current(incident, now) if is_later else reading_of(incident).figure
    end = Clock(incident.resolved_at or now).end
    found = diagnosis.diagnose(incident, end)
    facts = [
        (_("Resolved"), _listed([incidents[pk] for pk in about.ended])),
        (_("Why"), _ending(incidents[about.ended[0]]) if about.ended else ""),
        *_facts(incident, related, figure, found, now),
    ]
    explaining = [(link.text, settings.PUBLIC_URL + link.url) for link in links.explaining(incident, found, end)]
    return Message(
        event="firing",
        key=key,
        at=now,
        severity=incident.severity,
        title=_title(about.occasion, incident, wording.headline(incident, figure)),
        facts=[(label, text) for label, text in facts if text],
        links=[(_("Incident"), report.url(incident)), *explaining],
        data=report.of(incident, figure, found, end).model_dump(mode="json"),
    )


def _in_all(incident: Incident) -> str:
    """A rate over the whole of the trouble."""
    condition, reading = CONDITIONS[incident.kind], reading_of(incident)
    if not (incident.ended_at and condition.metric(reading).is_share_of_count):
        return ""
    last = Clock(incident.ended_at - incident.ended_at.resolution)
    figure = condition.figure_between(incident, incident.started_at, max(last.end, Clock(incident.started_at).end))
    return "" if figure.value is None else condition.figure_text(reading, figure)


def _resolved(thread: Incident, ended: Sequence[Incident], now: datetime, missed: bool) -> Message:
    """`ended` are those whose end is news. The first heads the message."""
    first = ended[0]
    together = [one for one in ended if not grouping.lie_apart(one, first)]
    start, over = min(one.started_at for one in together), max(one.ended_at or now for one in together)
    span = {"length": phrases.duration(over - start), "start": _time(first, start, now)}
    end = Clock(first.resolved_at or now).end
    found = diagnosis.diagnose(first, end)
    cure = next((one for one in together if one.ending == Ending.ROLLED_BACK), first)
    facts = [
        (_("Where"), _where(first)),
        (_("Lasted"), _("%(length)s, from %(start)s") % span),
        (_("In all"), _in_all(first)),
        (_("Why"), _ending(cure)),
        (_("Runs hit"), wording.runs_hit(found.runs) if found.runs else ""),
        (_("Money lost"), wording.money_lost(found) if found.lost_usd or found.unpriced else ""),
        (_("Also resolved"), _listed([one for one in ended if one not in together])),
        (_("Missed"), _("The alert itself could not be delivered here.") if missed else ""),
    ]
    return Message(
        event="resolved",
        key=thread.token.hex,
        at=now,
        severity=first.severity,
        title=_("Resolved: %s") % wording.headline(first),
        facts=[(label, text) for label, text in facts if text],
        links=[(_("Incident"), report.url(first))],
        data=report.of(first, None, found, end).model_dump(mode="json"),
    )


def compose(about: Announcement, now: datetime, *, missed: bool = False) -> Message:
    """`missed` says that the thread's alert never reached the channel."""
    ids = [about.thread, *about.incidents, *about.ended]
    incidents = Incident.objects.select_related("project", "rule").in_bulk(ids)
    thread = incidents[about.thread]
    if about.occasion == "resolved":
        return _resolved(thread, [incidents[pk] for pk in about.incidents], now, missed)
    if about.occasion not in ("acknowledged", "superseded"):
        return _firing(about, thread.token.hex, incidents, now)
    is_acknowledged = about.occasion == "acknowledged"
    pattern = _("Acknowledged: %s") if is_acknowledged else _("Replaced by a critical alert: %s")
    title = pattern % wording.headline(thread)
    event: Literal["acknowledged", "resolved"] = "acknowledged" if is_acknowledged else "resolved"
    return Message(event=event, key=thread.token.hex, at=now, severity=thread.severity, title=title)


def test(channel: Channel, key: str, now: datetime) -> Message:
    url = settings.PUBLIC_URL + page_url(channel.project, "channels")
    return Message(
        event="test",
        key=key,
        at=now,
        severity=Severity.WARNING,
        title=_("Test message for the channel %s") % channel.name,
        facts=[(_("Where"), channel.project.name)],
        links=[(_("Channels"), url)],
        data={"project": channel.project.name, "channel": channel.name, "url": url},
    )
