"""A project's API keys."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from dashboard.accounts.access import ProjectRequest, admins_of, edit_page
from ingest.models import ApiKey
from ingest.scopes import SCOPES

_MEANINGS = {
    "ingest": _("send attempts"),
    "read": _("read metrics and samples"),
    "manage": _("set up alert rules and channels"),
}


class KeyForm(forms.ModelForm):
    scopes = forms.MultipleChoiceField(
        choices=[(scope, format_lazy("{}: {}", scope, _MEANINGS[scope])) for scope in SCOPES],
        widget=forms.CheckboxSelectMultiple,
        initial=["ingest"],
    )
    requests_per_second = forms.IntegerField(
        min_value=1,
        max_value=1_000_000,
        initial=ApiKey._meta.get_field("requests_per_second").default,
        help_text=_("For each web process. Beyond it the key gets 429."),
    )

    class Meta:
        model = ApiKey
        fields = ["name", "requests_per_second"]

    field_order = ["name", "scopes"]


@edit_page
def keys(request: ProjectRequest) -> HttpResponse:
    form, token = KeyForm(request.POST or None), None
    if form.is_valid():
        form, token = KeyForm(), ApiKey.issue(request.project, created_by=request.user, **form.cleaned_data)
    context = {
        "form": form,
        "token": token,
        "admins": admins_of(request.project),
        "keys": request.project.keys.filter(revoked_at=None).select_related("created_by"),
    }
    return render(request, "settings/keys.html", {"section": "settings", **context})


@edit_page
@require_POST
def revoke_key(request: ProjectRequest, key: int) -> HttpResponse:
    revoked = get_object_or_404(request.project.keys, pk=key)
    revoked.revoked_at = revoked.revoked_at or timezone.now()
    revoked.save(update_fields=["revoked_at"])
    messages.success(request, _("The key “%s” is revoked.") % revoked.name)
    return redirect("keys", request.project.slug)
