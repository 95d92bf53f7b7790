"""Loads log files from the browser."""

import io
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest, admin_page
from dashboard.metrics import query
from dashboard.metrics.definitions import HEADLINE_RATES, METRICS
from dashboard.pages.settings.project import time_zones
from dashboard.pages.ui.cells import out_of
from dashboard.pages.ui.widgets import LongSelect
from dashboard.rollups import folding
from ingest import imports
from ingest.limits import PART_MEMORY
from ingest.models import Project
from ingest.overload import quotas
from ingest.overload.limits import IMPORT_MEMORY
from ingest.overload.pool import release_connection
from ingest.overload.quotas import TryLater
from ingest.sources.files import logs
from ingest.sources.files.logs import BadRow, LogRow
from ingest.sources.files.scratch import Scratch
from ingest.storage import losses

UPLOAD_BYTES = 200 * 10**6
UPLOAD_ROWS = 1_000_000
# A small gzip file can hold far more than it weighs.
UPLOAD_CHARACTERS = 4 * 10**9

_PROBLEMS_SHOWN = 100
_IDS_AT_ONCE = 10_000
_ZONE_HINT = _("Choose the zone of such times, and upload the file again")
_TOO_MUCH = _("The rest is too much for one upload. Load it with the command toolvitals import, which has no limit.")


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        files = [forms.FileField.clean(self, file) for file in data or [None]]
        if sum(file.size for file in files) > UPLOAD_BYTES:
            raise ValidationError(
                _("That is over %d MB. Load it with the command toolvitals import, which has no limit.")
                % (UPLOAD_BYTES // 10**6)
            )
        return files


def _zones() -> list[tuple[Any, Any]]:
    return [("", _("Reject such times")), *time_zones()]


class UploadForm(forms.Form):
    chosen = _FilesField(
        label=_("Files"),
        help_text=format_lazy(
            _("JSON Lines or a JSON array, gzipped or not, up to {} MB in all."), UPLOAD_BYTES // 10**6
        ),
    )
    zone = forms.ChoiceField(
        label=_("Zone of times that have no offset"), choices=_zones, widget=LongSelect, required=False
    )


@admin_page
def upload(request: ProjectRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    result: dict[str, Any] = {}
    status = 200
    try:
        if form.is_valid():
            with closing(Scratch()) as scratch:
                result = _load(request.project, scratch, **form.cleaned_data)
    except TryLater as busy:
        status = busy.status_code
        form.add_error("chosen", _("The server is busy with other uploads. Try again in a minute."))
    reasons = [f"Whole upload: {error}" for error in form.errors.get("chosen", ()) if request.FILES]
    losses.refusals.count(request.project, imports.SOURCE, reasons + [cut.reason for cut in result.get("cut", ())])
    return render(request, "settings/upload.html", {"section": "settings", "form": form, **result}, status=status)


def _load(project: Project, scratch: Scratch, chosen: list[UploadedFile], zone: str) -> dict[str, Any]:
    problems: list[BadRow] = []

    def note(problem: BadRow) -> None:
        if len(problems) < _PROBLEMS_SHOWN:
            problems.append(problem)

    named = [logs.Log(file.name or "", partial(_opened, file)) for file in chosen]
    cut: list[BadRow] = []
    entries = _within_limits(logs.read(named, ZoneInfo(zone) if zone else None, str(_ZONE_HINT), PART_MEMORY), cut)
    release_connection()
    # Uploads of all projects count against one shared quota, which allows one at a time.
    with quotas.decoded_memory.holding("upload page", IMPORT_MEMORY):
        imported = imports.load(project, entries, note, scratch.keep_ids)
    result = {"imported": imported, "problems": sorted(problems, key=lambda one: (one.log, one.line)), "cut": cut}
    if not (imported.start and imported.end):
        return result
    folding.catch_up()
    total = query.total_of(project, scratch.ids(_IDS_AT_ONCE), HEADLINE_RATES)
    rates = []
    for name in HEADLINE_RATES:
        metric = METRICS[name]
        unit = METRICS[metric.of].unit
        rates.append((name, total[name], out_of(total[metric.of], total[metric.over or metric.of], unit)))
    return result | {"rates": rates}


@contextmanager
def _opened(file: Any) -> Iterator[io.BufferedReader]:
    file.seek(0)
    reader = io.BufferedReader(file.file)
    try:
        yield reader
    finally:
        reader.detach()  # Django closes the upload, and it may be read again.


def _within_limits(entries: Iterable[LogRow | BadRow], cut: list[BadRow]) -> Iterator[LogRow | BadRow]:
    size = 0
    for count, entry in enumerate(entries):
        size += entry.size if isinstance(entry, LogRow) else 0
        if count == UPLOAD_ROWS or size > UPLOAD_CHARACTERS:
            cut.append(BadRow(entry.log, entry.line, str(_TOO_MUCH)))
            return
        yield entry
