"""Paste a request and its reply, and get the verdict. Nothing is stored."""

import json
import time
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.text.annotated_reply import annotate
from ingest import pipeline
from ingest.api.examples import EXAMPLE_RECORD
from ingest.assess import assess
from ingest.core import sse
from ingest.core.judge import WorkBudget
from ingest.core.record import Record
from ingest.overload.quotas import TryLater
from ingest.sources.errors import BodyTooLarge

PASTE_BYTES = 20 * 10**6
_TOO_LARGE = _("That is over %(n)s MB. Save it as a record in a file, and run toolvitals check on that.")


def _events(text: str) -> list[bytes]:
    """Those of a raw stream: `data:` lines, or one object a line as Ollama sends them."""
    lines = [line.strip().encode() for line in text.split("\n") if line.strip()]
    if payloads := sse.payloads(b"\n".join(lines)):
        return [payload.strip() for payload in payloads if not sse.is_done(payload)]
    return lines if lines[1:] and lines[0].startswith(b"{") and lines[0].endswith(b"}") else []


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise forms.ValidationError(_("This is not JSON: %(error)s.") % {"error": error}) from error


class CheckForm(forms.Form):
    request = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 14, "spellcheck": "false"}),
        help_text=_("The raw body. Without it, schemas and tool names cannot be checked."),
    )
    reply = forms.CharField(
        widget=forms.Textarea({"rows": 14, "spellcheck": "false"}),
        help_text=_("The raw body, or a stream: an array of events, its data: lines, or one event a line."),
    )

    def clean_request(self) -> Any:
        request = _parsed(self.cleaned_data["request"] or "null")
        if not isinstance(request, dict | None):
            raise forms.ValidationError(_("A request is a JSON object."))
        return request

    def clean_reply(self) -> Any:
        text = self.cleaned_data["reply"]
        return [_parsed(event) for event in _events(text)] or _parsed(text)


def _pasted(request: ProjectRequest) -> dict[str, str]:
    """The page's script sends each text as a file, since plain fields are limited to 2.5 MB for every form."""
    files: dict[str, Any] = {name: file for name, file in request.FILES.items() if name in CheckForm.base_fields}
    if sum(file.size for file in files.values()) > PASTE_BYTES:
        raise BodyTooLarge(_TOO_LARGE % {"n": PASTE_BYTES // 10**6})
    texts = {name: file.read().decode("utf-8-sig", "replace") for name, file in files.items()}
    return {name: request.POST.get(name, "") for name in CheckForm.base_fields} | texts


@member_page
def check(request: ProjectRequest) -> HttpResponse:
    pasted: dict[str, str] = {}
    if request.method != "POST":
        return _checked(request, None)
    try:
        pasted = _pasted(request)
        with pipeline.judging_alone(request.project, "".join(pasted.values())):
            return _checked(request, pasted)
    except (BodyTooLarge, TryLater) as error:
        messages.error(request, str(error))
        return render(request, "analysis/check.html", {"section": "samples", "form": CheckForm(initial=pasted)})


def _checked(request: ProjectRequest, pasted: dict[str, str] | None) -> HttpResponse:
    example = {"request": EXAMPLE_RECORD["request"], "reply": EXAMPLE_RECORD["response"]}
    form = CheckForm(pasted, initial={name: json.dumps(body, indent=2) for name, body in example.items()})
    context: dict[str, Any] = {"section": "samples", "form": form}
    if form.is_valid():
        reply = form.cleaned_data["reply"]
        record = Record(id="pasted", request=form.cleaned_data["request"])
        record.chunks, record.response = (reply, None) if isinstance(reply, list) else (None, reply)
        item = assess(record, request.project.profile, time.time(), WorkBudget())
        context |= {
            "verdict": item.verdict,
            "findings": [(finding, None) for finding in item.verdict.findings],
            "reply": annotate(item.exchange, item.verdict.findings, item.verdict.repaired),
        }
    return render(request, "analysis/check.html", context)
