"""Making a project, and its settings for judging and masking."""

import re
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.postgres.forms import SimpleArrayField
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest, edit_page
from dashboard.pages.settings.editing import EditForm
from dashboard.pages.ui.widgets import LongSelect
from dashboard.upkeep.time_zone import change_zone
from ingest.error_patterns import SEARCHED_LENGTH
from ingest.masking import patterns
from ingest.models import Project
from ingest.storage import sql

_TRACE_URL = re.compile(r"(?i:https?)://[^\s/\\?#{}]+[/?#]\S*\{trace_id\}\S*")


@cache
def time_zones() -> list[tuple[str, str]]:
    # The rollup job works out days in Postgres, whose list of zones may be shorter than Python's.
    known = available_timezones() & {name for (name,) in sql.rows("SELECT name FROM pg_timezone_names")}
    return [(name, name.replace("_", " ")) for name in ["UTC", *sorted(zone for zone in known if "/" in zone)]]


def _check_pattern(pattern: str) -> None:
    try:
        patterns.check(pattern)
    except ValueError as error:
        raise ValidationError(str(error)) from error


def _check_trace_url(address: str) -> None:
    if not _TRACE_URL.fullmatch(address):
        raise ValidationError(
            _("Give an address that starts with http:// or https:// and has {trace_id} after its host.")
        )


class LinesField(SimpleArrayField):
    def __init__(self, line: forms.Field, **options: Any) -> None:
        widget = forms.Textarea({"rows": 3})
        messages = {"item_invalid": _("Line %(nth)s:")}
        super().__init__(line, delimiter="\n", required=False, widget=widget, error_messages=messages, **options)

    def to_python(self, value: Any) -> Any:
        return super().to_python("\n".join(filter(str.strip, value.splitlines())) if isinstance(value, str) else value)


class NewProjectForm(forms.ModelForm):
    time_zone = forms.ChoiceField(
        choices=time_zones, widget=LongSelect, help_text=_("Days and times on every page follow it.")
    )

    class Meta:
        model = Project
        fields = ["name", "time_zone"]

    def clean_name(self) -> str:
        """The command line finds a project by its name in any letter case."""
        name = self.cleaned_data["name"]
        if taken := Project.objects.filter(name__iexact=name).exclude(pk=self.instance.pk).first():
            raise ValidationError(_("There is already a project named “%s”. Choose another name.") % taken.name)
        return name


class ProjectForm(EditForm, NewProjectForm):
    sensitive_tools = LinesField(
        forms.CharField(max_length=200),
        max_length=200,
        help_text=_("One name a line. Every call to one of these is kept, as an audit trail."),
    )
    confidence_floor = forms.FloatField(
        min_value=0,
        max_value=1,
        help_text=_("A call whose _metadata gives a lower confidence than this is marked as needing review."),
    )
    error_patterns = LinesField(
        forms.CharField(max_length=500, validators=[_check_pattern]),
        max_length=20,
        label=_("Extra error patterns"),
        help_text=format_lazy(
            _(
                "One regular expression a line, such as ^Unavailable. From now on, a tool's result with a match in "
                "its first {:,} characters is an execution error. The errors of common frameworks need no pattern."
            ),
            SEARCHED_LENGTH,
        ),
    )
    data_tools = LinesField(
        forms.CharField(max_length=200),
        max_length=200,
        label=_("Tools that return data about errors"),
        help_text=_(
            "One name a line, such as a search of tickets or logs. From now on, their results are not read for errors. "
            "An exception, a result that your app flags and a match of a pattern above still count."
        ),
    )
    mask_patterns = LinesField(
        forms.CharField(max_length=500, validators=[_check_pattern]),
        max_length=20,
        label=_("Extra masking patterns"),
        help_text=_(
            "One regular expression a line. From now on, matches are masked before storage, as keys, "
            "e-mail addresses, and phone, card and national-id numbers always are."
        ),
    )
    trace_url = forms.CharField(
        required=False,
        max_length=2000,
        validators=[_check_trace_url],
        label=_("Link to your tracer"),
        help_text=_("Such as https://jaeger.example.com/trace/{trace_id}. Runs and samples then link to their traces."),
    )

    class Meta:
        model = Project
        fields = [
            *("name", "time_zone", "trace_url", "sensitive_tools", "confidence_floor"),
            *("error_patterns", "data_tools", "mask_patterns"),
        ]


@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied
    form = NewProjectForm(request.POST or None)
    if not form.is_valid():
        return render(request, "settings/new_project.html", {"form": form})
    project = Project.named(form.cleaned_data["name"], time_zone=form.cleaned_data["time_zone"])
    messages.success(request, _("%s is created.") % project.name)
    return redirect("overview", project.slug)


@edit_page
def settings(request: ProjectRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None, instance=Project.objects.get(pk=request.project.pk))
    if not form.is_valid():
        return render(request, "settings/project.html", {"section": "settings", "form": form})
    form.instance.save(update_fields=[*form.fields.keys() - {"time_zone"}, "changed_at"])
    if "time_zone" in form.changed_data:
        change_zone(request.project, form.cleaned_data["time_zone"])
    messages.success(request, _("Saved."))
    return redirect("settings", request.project.slug)
