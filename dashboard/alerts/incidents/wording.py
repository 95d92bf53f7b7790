"""Rules, incidents and their timelines in words. Pages, the API and messages share these."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.alerts import phrases
from dashboard.alerts.conditions.kinds import CONDITIONS
from dashboard.alerts.incidents import grouping
from dashboard.alerts.models import Ending, Event, Incident, Rule, Severity
from dashboard.alerts.readings import Diagnosis, Figure, RunsHit, ToolErrorCount, latest_figure, reading_of
from dashboard.text import findings, formatting


def describe(rule: Rule) -> str:
    parts = (
        CONDITIONS[rule.kind].describe(rule),
        rule.per and _("per %s") % _(" and ").join(rule.per),
        rule.filters and _("for %s") % phrases.filtered(rule.filters),
        rule.hold_minutes and _("held for %s") % phrases.duration(timedelta(minutes=rule.hold_minutes)),
    )
    return ", ".join(str(part) for part in parts if part)


def headline(incident: Incident, figure: Figure | None = None) -> str:
    if count := reading_of(incident).overflow:
        return ngettext(
            "%(rule)s: %(count)s more case besides those listed",
            "%(rule)s: %(count)s more cases besides those listed",
            count,
        ) % {"rule": incident.rule_name, "count": formatting.count(count)}
    guessed = {name: text for name, text in incident.place.items() if name in ("model", "version")}
    condition, figure = CONDITIONS[incident.kind], figure or latest_figure(incident)
    text = condition.headline(incident, figure, phrases.subject(incident.labels or guessed))
    if not figure.calm_minutes:
        return text
    value = condition.amount(reading_of(incident), figure.value)
    return _("%(text)s, but is now %(value)s") % {"text": text, "value": value}


def advice(incident: Incident, related: Iterable[Incident], found: Diagnosis) -> str:
    """`related` have the same cause, and may know of a version or release that did better."""
    text = CONDITIONS[incident.kind].advice(reading_of(incident), found)
    for one in (incident, *related):
        if (against := reading_of(one).against) and against[1] and not grouping.lie_apart(one, incident):
            way_back = _("If you can, go back to %(name)s %(label)s.") % {"name": against[0], "label": against[1]}
            return f"{way_back} {text}".strip()
    return text


def lasted(incident: Incident, now: datetime) -> str:
    """The trouble itself, without the wait before its incident resolved."""
    return phrases.duration((incident.ended_at or now) - incident.started_at)


def tool_error(error: ToolErrorCount) -> str:
    words = {"tool": error.tool, "error": findings.error_name(error.type, error.message)}
    text = ngettext("%(tool)s, “%(error)s”, %(count)s time", "%(tool)s, “%(error)s”, %(count)s times", error.count)
    return text % (words | {"count": formatting.count(error.count)})


def runs_hit(runs: RunsHit) -> str:
    if runs.has_more:
        pattern = _("More than %(count)s. %(crashed)s of the newest %(count)s crashed")
    else:
        pattern = _("%(count)s, of which %(crashed)s crashed")
    text = pattern % {"count": formatting.count(runs.count), "crashed": formatting.count(runs.crashed)}
    if not runs.stopped:
        return text
    pattern = ngettext(
        "%(text)s and %(n)s has not gone on yet", "%(text)s and %(n)s have not gone on yet", runs.stopped
    )
    return pattern % {"text": text, "n": formatting.count(runs.stopped)}


def money_lost(found: Diagnosis) -> str:
    text = formatting.money(found.lost_usd)
    if found.unpriced:
        text = ngettext(
            "%(money)s, not counting %(count)s unpriced failure",
            "%(money)s, not counting %(count)s unpriced failures",
            found.unpriced,
        ) % {"money": text, "count": formatting.count(found.unpriced)}
    if found.retry_usd:
        text = _("%(lost)s. Retries added %(money)s") % {"lost": text, "money": formatting.money(found.retry_usd)}
    return text


def _who(event: Event) -> str:
    return event.params.get("who") or _("an API key")


def ending(incident: Incident, event: Event) -> str:
    """Why it resolved. `event` is the line that says so."""
    value = incident.final_value
    recovery = "" if value is None else CONDITIONS[incident.kind].recovery(reading_of(incident), value)
    if incident.ending == Ending.ROLLED_BACK:
        name, *labels = event.params["rolled_back"]
        text = ngettext(
            "Rolled back or replaced: %s gets no more traffic, and the rest is healthy.",
            "Rolled back or replaced: %s get no more traffic, and the rest is healthy.",
            len(labels),
        )
        return f"{text % _(' and ').join(f'{name} {label}' for label in labels)} {recovery}".strip()
    return {
        Ending.BY_HAND.value: _("Resolved by %s.") % _who(event),
        Ending.ACCEPTED.value: _("Accepted as the new normal by %s.") % _who(event),
        Ending.MERGED.value: _("Closed, as another incident now covers the same traffic."),
        Ending.RULE_CHANGED.value: _("Closed, as the rule was changed."),
        Ending.RULE_OFF.value: _("Closed, as the rule was turned off."),
        Ending.RULE_DELETED.value: _("Closed, as the rule was deleted."),
    }.get(incident.ending, recovery)


def event_text(incident: Incident, event: Event) -> str:
    params = event.params
    severity = params.get("severity") and Severity(params["severity"]).label.lower()
    match event.code:
        case Event.Code.FIRED if params["leader"]:
            text = _("Fired as %(severity)s, with the same cause as incident %(leader)d.")
            return text % {"severity": severity, "leader": params["leader"]}
        case Event.Code.FIRED:
            return _("Fired as %s.") % severity
        case Event.Code.SEVERITY:
            return _("The rule's severity was changed to %s.") % severity
        case Event.Code.ACKNOWLEDGED:
            return _("Acknowledged by %s.") % _who(event)
        case Event.Code.REMINDED:
            return _("Sent a reminder.")
        case Event.Code.SILENCED:
            until = formatting.moment(datetime.fromisoformat(params["until"]), timezone.now(), incident.project.zone)
            return _("Silenced until %(until)s by %(who)s.") % {"until": until, "who": _who(event)}
        case Event.Code.UNSILENCED:
            return _("The silence was ended by %s.") % _who(event)
        case Event.Code.RESOLVED if incident.ending in (Ending.RECOVERED, Ending.ROLLED_BACK):
            return f"{_('Resolved.')} {ending(incident, event)}".strip()
        case Event.Code.RESOLVED:
            return ending(incident, event)
    return params["text"]
