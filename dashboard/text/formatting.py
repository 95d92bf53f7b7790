"""Figures and texts as people read them. Pages, alerts and the command line share these."""

import re
from datetime import datetime, timedelta, tzinfo
from math import floor, log10

from django.utils.translation import gettext as _

NOTHING = "–"
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: object) -> str:
    """A model's text, with escapes for what a browser would hide, reorder or fail to decode."""
    return _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", "" if text is None else str(text))


def count(value: float | None) -> str:
    return NOTHING if value is None else f"{round(value):,}"


def counted(number: float | None, noun: str) -> str:
    return f"{count(number)} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    """Never rounded to 0% or 100% unless it is exactly that."""
    if share is None:
        return NOTHING
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.{0 if share in (0, 1) else 2 if share < 0.01 else 1}%}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return NOTHING
    size = abs(dollars)
    places = 0 if size >= 1000 or not size else 2 if size >= 0.1 else min(2 - floor(log10(size)), 7)
    return f"{'−' if dollars < 0 else ''}${size:,.{places}f}"


def milliseconds(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.0f} ms" if abs(value) < 999.5 else f"{value / 1000:,.1f} s"


def figure(value: float | None, unit: str) -> str:
    return {"count": count, "rate": percent, "usd": money, "ms": milliseconds}[unit](value)


def change(value: float | None, unit: str) -> str:
    """A signed difference. For a rate it is in percentage points."""
    if not value:
        return NOTHING if value is None else "0"
    size = f"{abs(value) * 100:.{2 if abs(value) < 0.01 else 1}f} pt" if unit == "rate" else figure(abs(value), unit)
    return f"{'−' if value < 0 else '+'}{size}"


def moment(at: datetime | None, now: datetime, zone: tzinfo) -> str:
    """As short as is unambiguous: 02:10, Jan 2 02:10, or with the year."""
    if at is None:
        return NOTHING
    local, today = at.astimezone(zone), now.astimezone(zone).date()
    if local.date() == today:
        return f"{local:%H:%M}"
    year = "" if timedelta(0) < today - local.date() < timedelta(days=180) else f" {local.year}"
    return f"{local:%b} {local.day}{year} {local:%H:%M}"


def period(start: datetime, end: datetime, now: datetime, zone: tzinfo) -> str:
    first, last = moment(start, now, zone), moment(end, now, zone)
    ends_today_only = " " in first and " " not in last
    pattern = _("%(start)s to today %(end)s") if ends_today_only else _("%(start)s to %(end)s")
    return pattern % {"start": first, "end": last}
