"""How long a project keeps its data, and deleting it."""

import time

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from dashboard.accounts.access import ProjectRequest, edit_page
from dashboard.pages.settings.editing import EditForm
from dashboard.text.formatting import count
from dashboard.upkeep import erasure
from ingest.core.limits import ID_LENGTH
from ingest.models import Project

_LONGEST_DAYS = 36_500
_SECONDS_DELETING = 3


class RetentionForm(EditForm, forms.ModelForm):
    body_days = forms.IntegerField(
        min_value=1,
        max_value=_LONGEST_DAYS,
        label=_("Days to keep bodies"),
        help_text=_("The requests and replies behind samples, counted from their arrival. Tools’ error messages too."),
    )
    attempt_days = forms.IntegerField(
        min_value=1,
        max_value=_LONGEST_DAYS,
        required=False,
        label=_("Days to keep attempts"),
        widget=forms.NumberInput({"placeholder": _("For ever")}),
        help_text=_(
            "Counted from each attempt’s own time. Once some are deleted, records as old as those are refused."
        ),
    )

    class Meta:
        model = Project
        fields = ["body_days", "attempt_days"]


class SessionForm(forms.Form):
    session = forms.CharField(max_length=2 * ID_LENGTH, label=_("Session id"))


class DeletionForm(forms.Form):
    name = forms.CharField(label=_("Type the project’s name"), widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, project: Project, data: QueryDict | None) -> None:
        super().__init__(data)
        self.project = project

    def clean_name(self) -> str:
        if self.cleaned_data["name"] != self.project.name:
            raise ValidationError(_("That is not this project’s name."))
        return self.project.name


@edit_page
def retention(request: ProjectRequest) -> HttpResponse:
    project, action = request.project, request.POST.get("action")
    keeping = RetentionForm(request.POST if action == "keep" else None, instance=Project.objects.get(pk=project.pk))
    session = SessionForm(request.POST if action == "session" else None)
    deletion = DeletionForm(project, request.POST if action == "delete" else None)
    if deletion.is_valid():
        erasure.delete_project(project, time.monotonic() + _SECONDS_DELETING)
        messages.success(request, _("%s is deleted.") % project.name)
        return redirect("home")
    if keeping.is_valid():
        keeping.instance.save(update_fields=[*keeping.fields, "changed_at"])
        messages.success(request, _("Saved. Older data goes within a few minutes."))
    elif session.is_valid():
        attempts, bodies = erasure.delete_session_bodies(project, session.cleaned_data["session"])
        if attempts:
            deleted = ngettext("Deleted %s body.", "Deleted %s bodies.", bodies) % count(bodies)
            left = ngettext("That session has %s attempt.", "That session has %s attempts.", attempts) % count(attempts)
            messages.success(request, f"{deleted} {left}")
        else:
            session.add_error("session", _("No attempt has that session id."))
    if action and not (keeping.errors or session.errors or deletion.errors):
        return redirect("retention", project.slug)
    context = {"keeping": keeping, "session": session, "deletion": deletion}
    return render(request, "settings/retention.html", {"section": "settings", **context})
