"""A project's own prices, for self-hosted models and those that the price table does not know."""

import json
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from dashboard.accounts.access import ProjectRequest, edit_page
from dashboard.metrics import query
from dashboard.metrics.scope import Scope
from dashboard.pages.settings.editing import EditForm, Values
from dashboard.rollups import buckets
from dashboard.text.formatting import count
from ingest.core.limits import LABEL_LENGTH
from ingest.models import Project
from ingest.pricing import own_price_for
from ingest.storage import repricing

_MOST_PER_MILLION = 100_000
_MOST_COUNTED = 1000
_RATES = ("input", "output", "cache_read")


class RemovalForm(EditForm):
    """Acts on the price of one name, so another admin's change to any other price is no conflict."""

    name = forms.CharField(label=gettext_lazy("Model or version"), max_length=LABEL_LENGTH)

    def __init__(self, project: Project, data: QueryDict | None, **options: Any) -> None:
        super().__init__(data, **options)
        self.project = project

    def stored(self) -> Values:
        return {_price_of(name): [json.dumps(price, sort_keys=True)] for name, price in self.project.prices.items()}

    def overwritten(self) -> list[str]:
        return [_price_of(self.data.get("name", ""))]


def _price_of(name: str) -> str:
    return _("the price of %s") % name.strip().lower()


class PriceForm(RemovalForm):
    input = forms.FloatField(min_value=0, max_value=_MOST_PER_MILLION)
    output = forms.FloatField(min_value=0, max_value=_MOST_PER_MILLION)
    cache_read = forms.FloatField(
        label=gettext_lazy("Cached input (optional)"), min_value=0, max_value=_MOST_PER_MILLION, required=False
    )


def _set_price(project: Project, name: str, **price: float | None) -> None:
    """With no price, removes the one that the name has."""
    others = {other: kept for other, kept in project.prices.items() if other.lower() != name.lower()}
    project.prices, project.reprice_due = others | ({name: price} if price else {}), True
    project.save(update_fields=["prices", "reprice_due", "changed_at"])


def _exact(rate: float | None) -> str:
    """With every digit that it has, and at least two decimals."""
    if rate is None:
        return ""
    number = Decimal(repr(rate))
    return f"{number:.2f}" if number == round(number, 2) else f"{number:f}"


def _effect(before: Project, after: Project, name: str) -> str:
    """What the change of this name's price does to past attempts."""
    series = repricing.series_of(after)
    if not any(name.lower() in (key.version.lower(), key.model.lower()) for key in series.values()):
        return _("No attempt so far has that model or version.")
    old, new = before.profile.prices, after.profile.prices
    changed = [
        id
        for id, key in series.items()
        if own_price_for(old, key.version, key.model) != own_price_for(new, key.version, key.model)
    ]
    if not changed:
        return _("No attempt gets another price by this.")
    found = repricing.count_repriceable(after, changed, _MOST_COUNTED + 1)
    kept = _("A cost that was reported, or came exactly from the built-in table, stays as it is.")
    if not found:
        effect = _("It holds for new attempts, and no past attempt is repriced.")
    elif found > _MOST_COUNTED:
        effect = _("Over %s past attempts will be repriced, starting within a minute.") % count(_MOST_COUNTED)
    else:
        effect = ngettext(
            "%s past attempt will be repriced, starting within a minute.",
            "%s past attempts will be repriced, starting within a minute.",
            found,
        ) % count(found)
    return f"{effect} {kept}"


@edit_page
def prices(request: ProjectRequest) -> HttpResponse:
    project, data = request.project, request.POST.copy()
    if removed := data.get("remove"):
        data["name"] = removed
    removal = RemovalForm(project, data if removed else None)
    shown = {name: {rate: _exact(price.get(rate)) for rate in _RATES} for name, price in project.prices.items()}
    chosen = request.GET.get("name", "")
    initial = {"name": chosen, **shown.get(chosen, {})}
    form = PriceForm(project, data if data and not removed else None, initial=initial)
    if (sent := removal if removed else form).is_valid():
        name, before = sent.cleaned_data["name"], Project(prices=project.prices)
        _set_price(project, **sent.cleaned_data)
        done = _("The price of %s is removed.") if removed else _("The price of %s is saved.")
        messages.success(request, f"{done % name} {_effect(before, project, name)}")
        return redirect("prices", project.slug)
    end = buckets.ceiling(timezone.now(), buckets.DAY, project.zone)
    recent = Scope(project, buckets.floor(end - timedelta(days=3650), buckets.DAY, project.zone), end)
    unpriced = [row for row in query.figures(recent, ["unpriced"], ["model"]) if row["unpriced"]]
    context = {"form": form, "removal": removal, "prices": sorted(shown.items()), "unpriced": unpriced}
    context["editing"] = form.fields["name"].widget.attrs["readonly"] = chosen in shown
    return render(request, "settings/prices.html", {"section": "settings", **context})
