"""Which tools fail when they run, and which definitions need work?"""

from typing import Any

from django.http import Http404, HttpResponse, HttpResponseBase
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.diagnosis import executions, outages, tools
from dashboard.metrics import query
from dashboard.metrics.definitions import METRICS
from dashboard.metrics.figures import add_up
from dashboard.pages.analysis import executions as execution_views
from dashboard.pages.analysis.failures.group_table import groups_table
from dashboard.pages.ui import sparklines
from dashboard.pages.ui.cells import count_cell, name_cell, rate_cell
from dashboard.pages.ui.filters import Filters
from dashboard.pages.ui.tables import Cell, Column, Table, label_column, respond
from dashboard.rollups.tables import EXECUTIONS
from dashboard.samples import detail, search
from dashboard.samples.search import Selection
from dashboard.text import formatting
from dashboard.text.headlines import describe
from dashboard.text.highlight import as_text, shortened
from ingest.core import tool_rules
from ingest.core.kinds import Kind

_WARNINGS = {Kind.CALL_LOOP: _("Loops"), Kind.DUPLICATE_CALL: _("Duplicates")}
_MODES: dict[str, Any] = {
    "always": "%(provider)s",
    "strict": _("%(provider)s in strict mode"),
    "parameters": _("%(provider)s with the schema in “parameters”"),
}
_MOST_FAILING = 3
_AUDITED = {Kind.SENSITIVE_CALL: _("Sensitive calls"), Kind.NEEDS_REVIEW: _("Needs review")}
_USE = (
    Column("called", _("Calls"), _("Replies that called this tool, or tried to."), wide=True),
    Column("failure_rate", _("Faulty calls"), _("Of those replies, the ones with a failure in a call to this tool.")),
)
_DEFINITION = Column(
    "definition_cost_usd",
    _("Definition cost"),
    _("An estimate of what sending this definition cost, at four bytes a token."),
    wide=True,
)


def _use_cells(filters: Filters, use: tools.Use, tool: str, **labels: str) -> list[Cell]:
    calls = count_cell(use.called, filters.url("samples", tool=tool, show="attempts", **labels))
    offered = ngettext("offered %(n)s time", "offered %(n)s times", int(use.offered or 0))
    calls.detail = offered % {"n": formatting.count(use.offered)}
    url, is_handled = filters.url("samples", tool=tool, **labels), isinstance(use, tools.ToolUse) and use.is_handled
    return [calls, rate_cell(use.failed, use.called, url, trouble=not is_handled)]


def _definition_cell(use: tools.Use) -> Cell:
    dollars, tokens = use.definition_cost_usd or None, formatting.count(use.definition_tokens)
    return Cell(dollars, formatting.money(dollars), _("%(n)s tokens") % {"n": tokens})


def _tool_row(filters: Filters, use: tools.ToolUse) -> list[Cell]:
    weakest = _("weakest field: %(path)s") % {"path": use.worst_field} if use.worst_field else ""
    badge = (_("Never called"), "warn") if use.unused else None
    if use.failed and not use.offered:
        badge = _("No definition"), ""
    counts = {kind: use.warnings[kind] for kind in _WARNINGS}
    return [
        Cell(use.name, use.name, weakest, filters.url("tool", use.id), badge=badge),
        *execution_views.cells(filters, use, use.name),
        Cell(None, "", ids=[use.id] if use.execution_errors else ()),
        *_use_cells(filters, use, use.name),
        *(count_cell(n, filters.url("samples", tool=use.name, show=kind) if n else "") for kind, n in counts.items()),
        _definition_cell(use),
    ]


def _linked_names(filters: Filters, found: list[tools.ToolUse]) -> str:
    first = ((filters.url("tool", use.id), formatting.visible(use.name)) for use in found[:3])
    names = format_html_join(", ", '<a href="{}"><code>{}</code></a>', first)
    return format_html(str(_("{names} and {n} more")), names=names, n=len(found) - 3) if found[3:] else names


@member_page
def tool_list(request: ProjectRequest) -> HttpResponseBase:
    filters = Filters.of(request)
    ran = executions.figures(filters.scope, ["tool_id"])
    found = tools.tools(filters.scope, ran)
    erring = any(use.execution_errors for use in found)
    rows = [_tool_row(filters, use) for use in found]
    trends = filters.url("tool_trends")
    errors = executions.errors(filters.scope) if erring else []
    failing = outages.failing(filters.scope, _MOST_FAILING, ran) if erring else []
    headlines = [describe(one, filters.now, request.project.zone) for one in failing]
    faulty = [use for use in found if use.failed]
    warnings = [Column(kind, title, METRICS[kind].meaning, wide=True) for kind, title in _WARNINGS.items()]
    columns = [*execution_views.COLUMNS, execution_views.TREND, *_USE, *warnings, _DEFINITION]
    unused, total = [use for use in found if use.unused], query.total(filters.scope, [*_AUDITED, "unpriced"])
    audited = [
        (
            kind,
            title,
            total[kind],
            detail.describe(request.project, search.find(Selection(filters.scope, [kind]), 5) if total[kind] else []),
        )
        for kind, title in _AUDITED.items()
    ]
    context = {
        "section": "tools",
        "filters": filters,
        "total": total,
        "headlines": [(one, filters.url(one.page, **one.params)) for one in headlines],
        "errors": errors and execution_views.errors_table(filters, errors, with_tools=True),
        "worst": max(faulty, key=lambda use: (not use.is_handled, use.failed), default=None),
        "most_faulty": max(faulty, key=lambda use: use.failed or 0, default=None),
        "unused": unused,
        "unused_names": _linked_names(filters, sorted(unused, key=lambda use: -(use.definition_tokens or 0))),
        "unused_tokens": add_up(use.definition_tokens for use in unused),
        "unused_usd": add_up(use.definition_cost_usd for use in unused),
        "table": rows and Table("tools", [label_column("tool"), *columns], rows, trends_url=trends),
        "audited": audited,
    }
    return respond(request, "analysis/tools.html", context)


@member_page
@require_POST
def tool_trends(request: ProjectRequest) -> HttpResponseBase:
    rows = sparklines.posted_rows(request)
    return HttpResponse(sparklines.draw(Filters.of(request), "tools", EXECUTIONS, "execution_errors", rows))


def _rule_sets(breaches: list[tool_rules.Breach]) -> list[dict[str, Any]]:
    """Each provider in each of its modes, with the paths that break each rule. A mode adds to the usual rules."""
    found = []
    for provider, modes in tool_rules.RULES.items():
        for mode in modes:
            broken: dict[tuple[str, str], list[str]] = {}
            for breach in breaches:
                if breach.provider == provider and breach.mode in ("always", mode):
                    broken.setdefault((breach.message, breach.fix), []).append(breach.path)
            rules = [(*rule, paths) for rule, paths in broken.items()]
            found.append(
                {"title": _MODES[mode] % {"provider": tool_rules.TITLES[provider]}, "mode": mode, "rules": rules}
            )
    return found


@member_page
def tool_page(request: ProjectRequest, tool: int) -> HttpResponseBase:
    filters, found = Filters.of(request), tools.by_id(request.project, tool)
    if not found:
        raise Http404
    rows = []
    for use in tools.by_version(filters.scope, found):
        labels = {"model": use.model, "version": use.version}
        error_rate = execution_views.cells(filters, use, found.name, **labels)[1]
        uses = _use_cells(filters, use, found.name, **labels)
        rows.append([name_cell(filters, labels), error_rate, *uses, _definition_cell(use)])
    columns = [label_column("version", _("Model version")), execution_views.COLUMNS[1], *_USE, _DEFINITION]
    faults, definitions = tools.faults(filters.scope, found), tools.definitions(found)
    context = {
        "section": "tools",
        "filters": filters,
        "tool": found,
        "faults": faults and groups_table(filters, faults),
        "table": rows and Table("versions", columns, rows),
        **execution_views.of_one_tool(filters, found),
        "definitions": [(one, shortened(as_text(one.schema))) for one in definitions],
        "rule_sets": definitions and _rule_sets(definitions[0].breaches),
    }
    return respond(request, "analysis/tool.html", context)
