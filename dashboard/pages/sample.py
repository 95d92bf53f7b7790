"""One attempt: what exactly happened."""

import json
import shlex

from django.conf import settings
from django.http import Http404, HttpResponseBase
from django.shortcuts import render

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.diagnosis.account import account
from dashboard.diagnosis.marking import as_text, shortened
from dashboard.metrics import evidence, groups, samples
from dashboard.metrics.addresses import page_url
from dashboard.metrics.samples import Cursor
from dashboard.pages.downloads import download
from dashboard.pages.lens import Lens
from dashboard.pages.selecting import carried, chosen_group, selection_of
from ingest import formats
from ingest.encoding import to_json
from ingest.judge import RepairBudget, judge
from ingest.models import Group
from ingest.record import Json, Record

_KEY_HEADERS = {
    "anthropic": '-H "x-api-key: $API_KEY" -H "anthropic-version: 2023-06-01"',
    "gemini": '-H "x-goog-api-key: $API_KEY"',
}
_LONGEST_RAW = 40_000


def _curl(body: Json, wire_format: str) -> str:
    """A command that sends the kept request to the provider again."""
    known = body.get("url", "").startswith(("http://", "https://"))
    address = shlex.quote(body["url"]) if known else '"$PROVIDER_URL"'
    key = _KEY_HEADERS.get(wire_format, '-H "Authorization: Bearer $API_KEY"')
    data = shlex.quote(json.dumps(body["request"]))
    return (
        f"curl --globoff --url {address} \\\n  {key} \\\n  -H 'Content-Type: application/json' \\\n  --data-raw {data}"
    )


@member_page
def sample(request: ProjectRequest) -> HttpResponseBase:
    project = request.project
    found = evidence.by_id(project, request.GET.get("id", ""))
    if not found:
        raise Http404
    if "download" in request.GET:
        return download("attempt.json", iter([to_json(found.as_record())]), "application/json")
    lens, params, attempt = Lens.of(request), carried(request), found.attempt
    selection, here = selection_of(request, lens, chosen_group(request)), Cursor(attempt.at, attempt.id)
    newer, older = (samples.find(selection, 1, here, newer=newer) for newer in (True, False))
    in_groups = Group.objects.filter(pk__in=attempt.group_ids or ())
    context = {
        "section": "samples",
        "lens": lens,
        "sample": found,
        "facts": found.summary(),
        "findings": [
            (finding, next((group for group in in_groups if groups.belongs(finding, group)), None))
            for finding in found.findings
        ],
        "tags": [f"{name}:{value}" for name, value in (attempt.tags or {}).items()],
        "chain": evidence.chain_of(project, found),
        "back": lens.url("samples", **params),
        "newer": newer and lens.url("sample", id=newer[0].id, **params),
        "older": older and lens.url("sample", id=older[0].id, **params),
        "permalink": settings.PUBLIC_URL + page_url(project, "sample", id=attempt.id),
    }
    if found.body:
        record = Record(model=found.series.model, **found.body)
        exchange = formats.read(record)
        # Repaired arguments are not stored, so they come from judging the masked bodies again.
        repaired = judge(record, exchange, project.profile.policy, RepairBudget()).repaired
        context |= {
            "account": account(exchange, found.findings, repaired),
            "raw": [
                (name, shortened(as_text(found.body[name]), _LONGEST_RAW))
                for name in ("error", "response", "request")
                if name in found.body
            ],
            "curl": "request" in found.body and _curl(found.body, exchange.format),
        }
    return render(request, "pages/sample.html", context)
