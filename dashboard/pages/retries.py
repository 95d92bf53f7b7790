"""What do retries cost, and do they help?"""

from django.http import HttpResponseBase

from dashboard.accounts.access import ProjectRequest, member_page
from dashboard.diagnosis import retries
from dashboard.diagnosis.retries import LATER, Cap, Recovery
from dashboard.metrics import wording
from dashboard.metrics.definitions import METRICS, Figures
from dashboard.pages.lens import Lens
from dashboard.pages.tables import (
    Cell,
    Column,
    Table,
    count_cell,
    label_column,
    metric_column,
    metrics_table,
    money_cell,
    rate_cell,
    respond,
)

_BY_MODEL = (
    metric_column("retry_cost_rate"),
    metric_column("retry_token_rate", wide=True),
    metric_column("retries", wide=True),
    metric_column("recovered_chains", "Recovered"),
    metric_column("lost_chains", "Lost"),
    metric_column("wasted_retry_cost_usd", "Wasted on retries", wide=True),
)
_TRIES = {2: "Second try", 3: "Third try", LATER: "Later tries"}


@member_page
def retries_page(request: ProjectRequest) -> HttpResponseBase:
    lens = Lens.of(request)
    found = retries.retries(lens.scope)
    total = found.total
    by_model = sorted(found.by_model, key=lambda row: (-row["retry_cost_usd"], -row["retries"]))
    context = {
        "section": "retries",
        "lens": lens,
        "total": total,
        "shares": _shares(lens, total),
        "recoveries": _recoveries(lens, found.recoveries),
        "policies": _policies(lens, total, found.caps),
        "table": metrics_table("models", lens, by_model, ["model"], _BY_MODEL, "retries"),
    }
    return respond(request, "pages/retries.html", context)


def _shares(lens: Lens, total: Figures) -> list[tuple[str, str, float, float, str]]:
    recovered, wasted = total["recovered_retry_cost_usd"], total["wasted_retry_cost_usd"]
    parts = [
        ("First tries", "fill-calm", total["first_try_cost_usd"], "first_attempts"),
        ("Retries that recovered", "fill-warn", recovered, "recovered_retry_cost_usd"),
        ("Retries that were wasted", "fill-bad", wasted, "wasted_retry_cost_usd"),
    ]
    # Those that followed a usable reply, or whose chain ends unchecked.
    if other := round(total["retry_cost_usd"] - recovered - wasted, 9):
        parts.append(("Other retries", "c4", other, "retries"))
    return [
        (title, fill, dollars, dollars / total["cost_usd"], lens.url("samples", show=show))
        for title, fill, dollars, show in parts
        if total["cost_usd"]
    ]


def _recoveries(lens: Lens, found: list[Recovery]) -> Table:
    by_try = {(one.kind, one.number): one for one in found}
    rows = []
    for kind in dict.fromkeys(one.kind for one in sorted(found, key=lambda one: -one.retries)):
        title, url = (
            METRICS[kind].title if kind else "No failure on record",
            lens.url("samples", show=kind or "retries"),
        )
        cells = (by_try.get((kind, number), Recovery(kind, number, 0, 0)) for number in _TRIES)
        rows.append(
            [
                Cell(title, title, href=url),
                *(rate_cell(one.recovered, one.retries, url, trouble=False) for one in cells),
            ]
        )
    meaning = "The share of these tries that gave the operation its first usable reply."
    return Table(
        "recovery",
        [label_column("after", "After"), *(Column(f"try_{n}", title, meaning) for n, title in _TRIES.items())],
        rows,
    )


def _policies(lens: Lens, total: Figures, caps: list[Cap]) -> Table:
    def row(title: str, spared: int, dollars: float, lost: int, show: str) -> list[Cell]:
        url = lens.url("samples", show=show)
        outcome = Cell(
            lost,
            wording.change(lost, "count"),
            href=url,
            style="bad" if lost > 0 else "good" if lost else "muted",
        )
        return [
            Cell(title, title),
            count_cell(spared, url),
            money_cell(dollars, 0 if dollars else total["unpriced_retries"], url),
            outcome,
        ]

    repair = total["spared_retries"], total["spared_retry_cost_usd"], -total["repairable_lost_chains"]
    rows = [row("Repair before retrying", *repair, "repairable")]
    for cap in caps:
        title = (
            f"At most {wording.counted(cap.retries_allowed, 'retry', 'retries')}"
            if cap.retries_allowed
            else "No retries"
        )
        rows.append(row(title, cap.retries_saved, cap.saved_usd, cap.more_lost_chains, "retries"))
    columns = [
        Column("retries_saved", "Retries saved", wide=True),
        Column("saved_usd", "Money saved"),
        Column("lost_chains", "Lost chains", "How the number of operations with no usable reply would change."),
    ]
    return Table("policies", [label_column("policy"), *columns], rows)
