"""Each headline in words, with the page that holds its evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from dashboard.diagnosis import headlines
from dashboard.diagnosis.outages import FailingTool
from dashboard.diagnosis.ranking import DroppedTools, FalseEconomy
from dashboard.metrics.definitions import METRICS
from dashboard.samples.groups import GroupCount
from dashboard.text.findings import cause_name, error_name, group_name
from dashboard.text.formatting import count, moment, money, percent

_MOSTLY = 0.6
_MOST_NAMED = 3
_RATES = {
    "parse_failure_rate": gettext_lazy("a parse-failure rate"),
    "empty_response_rate": gettext_lazy("an empty-response rate"),
    "schema_failure_rate": gettext_lazy("a schema-failure rate"),
    "failure_rate": gettext_lazy("a failure rate"),
    "tool_call_rate": gettext_lazy("a tool-call rate"),
    "error_rate": gettext_lazy("a provider-error rate"),
}


@dataclass(frozen=True)
class Headline:
    tone: Literal["bad", "warn", "calm"]
    # What happened, with its one figure.
    lead: str
    # The link: its words, the page's name and arguments, and the parameters that it changes.
    action: str
    page: str
    args: tuple[int, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    # Its cause and cost, and what to do.
    detail: str = ""

    @property
    def text(self) -> str:
        return _joined(self.lead, self.detail)


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def describe(news: headlines.News, now: datetime, zone: tzinfo) -> Headline:
    params: dict[str, Any]
    match news:
        case FailingTool(commonest, period=period):
            params = {"show": "tool_errors", "tool": commonest.tool.name, "start": period.start, "end": period.end}
            tone: Literal["bad", "warn", "calm"] = "warn" if news.has_recovered else "bad"
            text, error = _failing_tool(news, now, zone), commonest_error(commonest.error.type, commonest.error.message)
            detail = _joined(error, _last_ran(news, now, zone), also_failing(news))
            return Headline(tone, text, _("See the runs"), "runs", params=params, detail=detail)
        case headlines.HandledFault(item):
            text = _("%s: your app handles this.") % group_name(item.group)
            used = _("It used %(handled)s of %(n)s such replies.") % {
                "handled": count(item.handled),
                "n": count(item.count),
            }
            return Headline("calm", text, _("See them"), "group", (item.group.pk,), detail=used)
        case headlines.WorseVersion(worse, succession, period):
            text = _(
                "%(new)s, first seen %(since)s, has %(metric)s of %(after)s (%(count)s of %(out_of)s), "
                "against %(before)s on %(old)s."
            ) % (_rates(worse) | vars(succession) | {"since": moment(succession.since, now, zone)})
            params = {"by": "version", "baseline": succession.old, "candidate": succession.new, "version": None}
            params |= {"start": period.start, "end": period.end}
            detail = _rise(news, _("To roll back, pin %s.") % succession.old)
            return Headline("bad", text, _("Compare them"), "compare", params=params, detail=detail)
        case headlines.WorsePeriod(worse):
            text = _(
                "This period has %(metric)s of %(after)s (%(count)s of %(out_of)s), "
                "against %(before)s in the period before."
            ) % _rates(worse)
            return Headline("bad", text, _("Compare them"), "compare", params={"by": "period"}, detail=_rise(news))
        case headlines.UnhandledFault(cause, total, scope):
            group, *others = cause.groups
            tone, text = "bad" if news.since else "warn", _fault(news, moment(news.since, now, zone))
            advice = _joined(repair_advice(cause.items), _last_seen(news, now, zone))
            if news.is_handled_lately:
                tone, advice = "calm", _("Your app handled those of the last 15 minutes.")
            detail = _joined(lost(total.cost_usd, total.unpriced, is_exact=total.is_exact), advice)
            if others:
                params = {"group": [one.pk for one in cause.groups]}
                return Headline(tone, text, _("See where"), "failures", params=params, detail=detail)
            params = {"start": scope.start, "end": scope.end, **scope.filters} if group.resolved_at else {}
            return Headline(tone, text, _("See why"), "group", (group.pk,), params, detail)
        case DroppedTools(model, provider, offers, calls, others_rate):
            params = {"model": model, "provider": provider}
            text = _(
                "%(model)s through %(provider)s called a tool in %(calls)s of %(replies)s replies, "
                "against %(rate)s elsewhere."
            ) % (params | {"calls": count(calls), "replies": count(offers), "rate": percent(others_rate)})
            params |= {"show": METRICS["tool_call_rate"].samples}
            detail = _("It may be dropping the tools.")
            return Headline("warn", text, _("Read the replies"), "samples", params=params, detail=detail)
        case FalseEconomy(cheap, best):
            text = _(
                "%(cheap)s is the cheapest per attempt, but a success costs %(cost)s, against %(least)s on %(best)s."
            ) % {
                "cheap": cheap.labels["model"],
                "best": best.labels["model"],
                "cost": money(cheap["cost_per_success_usd"]),
                "least": money(best["cost_per_success_usd"]),
            }
            return Headline("warn", text, _("Rank the models"), "models")
        case headlines.Unchecked(unchecked, attempts, notes):
            text = _("%(unchecked)s of %(attempts)s attempts could not be checked.")
            text %= {"unchecked": count(unchecked), "attempts": count(attempts)}
            return Headline(
                "warn", text, _("See them"), "samples", params={"show": "unchecked"}, detail=_joined(*notes)
            )


def _failing_tool(news: FailingTool, now: datetime, zone: tzinfo) -> str:
    words = {
        "tool": news.commonest.tool.name,
        "errors": count(news.errors),
        "executions": count(news.executions),
        "start": moment(news.period.start, now, zone),
        "end": moment(news.period.end, now, zone),
    }
    if news.has_recovered:
        text = _("%(tool)s failed in %(errors)s of %(executions)s executions from %(start)s to %(end)s.")
    else:
        text = _("%(tool)s has failed in %(errors)s of %(executions)s executions since %(start)s.")
    return text % words


def _last_ran(news: FailingTool, now: datetime, zone: tzinfo) -> str:
    is_idle = not news.has_recovered and news.last_ran < min(news.period.end, now) - headlines.LATELY
    return _("It has not run since %s.") % moment(news.last_ran, now, zone) if is_idle else ""


def also_failing(news: FailingTool) -> str:
    names, more = ", ".join(news.others[:_MOST_NAMED]), len(news.others) - _MOST_NAMED
    if more > 0:
        return _("Also failing: %(names)s and %(more)s more.") % {"names": names, "more": count(more)}
    return _("Also failing: %s.") % names if names else ""


def _rates(worse: headlines.WorseRate) -> dict[str, object]:
    rates = {"metric": _RATES[worse.metric], "before": percent(worse.before), "after": percent(worse.after)}
    return rates | {"count": count(worse.count), "out_of": count(worse.out_of)}


def _rise(news: headlines.WorseVersion | headlines.WorsePeriod, *advice: str) -> str:
    dollars, cause = news.figures["failed_cost_usd"], news.cause
    cost = _("Its failures have cost %s.") % money(dollars) if dollars else ""
    if news.figures["unpriced_failures"] and dollars:
        cost = _("Its failures have cost at least %s.") % money(dollars)
    why = commonest_failure(cause_name(cause.groups)) if cause else ""
    return _joined(why, repair_advice(cause.items) if cause else "", cost, *advice)


def _fault(fault: headlines.UnhandledFault, since: str) -> str:
    groups, n = fault.cause.groups, fault.total.unhandled
    if not fault.since:
        text = ngettext("%(name)s: %(n)s time.", "%(name)s: %(n)s times.", n)
    elif groups[0].resolved_at:
        text = ngettext(
            "%(name)s: %(n)s time, back since it was resolved at %(since)s.",
            "%(name)s: %(n)s times, back since it was resolved at %(since)s.",
            n,
        )
    else:
        text = ngettext("%(name)s: %(n)s time since %(since)s.", "%(name)s: %(n)s times since %(since)s.", n)
    times = count(n) if fault.total.is_exact else _("at least %s") % count(n)
    return text % {"name": cause_name(groups), "n": times, "since": since}


def _last_seen(fault: headlines.UnhandledFault, now: datetime, zone: tzinfo) -> str:
    """For a fault that has gone quiet. A group's time is the whole project's, so it may lie outside the period."""
    last = max(group.last_seen or now for group in fault.cause.groups)
    is_quiet = fault.scope.start <= last < min(fault.scope.end, now - headlines.LATELY)
    return _("Last seen at %s.") % moment(last, now, zone) if is_quiet else ""


def commonest_error(type: str, message: str) -> str:
    return _("The most common error is “%s”.") % error_name(type, message)


def commonest_failure(name: str) -> str:
    return _("Most common cause: %s.") % name


def lost(dollars: float | None, unpriced: float | None, *, is_exact: bool = True) -> str:
    if not dollars:
        return ""
    if not is_exact:
        return _("At least %s lost.") % money(dollars)
    if unpriced:
        return _("%(money)s lost and %(n)s unpriced.") % {"money": money(dollars), "n": count(unpriced)}
    return _("%s lost.") % money(dollars)


def repair_advice(items: Sequence[GroupCount]) -> str:
    shares = [item.repairable_share or 0 for item in items]
    if min(shares) == 1:
        return _("Repair in the SDK would fix this.")
    return _("Repair in the SDK would fix most of these.") if min(shares) >= _MOSTLY else ""
