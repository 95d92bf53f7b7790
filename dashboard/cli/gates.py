"""Limits on metrics, which set the exit status of `check` and `trial`."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from dashboard.cli import report
from dashboard.metrics.definitions import METRICS, PUBLIC_METRICS
from dashboard.metrics.figures import Figures

Named = tuple[str, Figures]


@dataclass(frozen=True)
class Gate:
    metric: str
    limit: float
    side: str


def _gate(side: str, text: str) -> Gate:
    metric, _, amount = (part.strip() for part in text.partition("="))
    if metric not in PUBLIC_METRICS:
        rates = ", ".join(name for name in PUBLIC_METRICS if METRICS[name].unit == "rate")
        raise ArgumentTypeError(f"{metric!r} is not a metric; the rates are {rates}")
    try:
        limit = float(amount.removesuffix("%")) / (100 if amount.endswith("%") else 1)
    except ValueError:
        limit = math.nan
    if not 0 <= limit <= (1 if METRICS[metric].unit == "rate" else math.inf):
        raise ArgumentTypeError(f"write the limit like {metric}=0.05; a rate is from 0 to 1, or a percentage like 5%")
    return Gate(metric, round(limit, 12), side)


def configure(parser: ArgumentParser, judged: str) -> None:
    for side in ("above", "below"):
        parser.add_argument(
            f"--fail-{side}",
            dest="gates",
            action="append",
            default=[],
            type=partial(_gate, side),
            metavar="METRIC=RATE",
            help=f"exit with 1 if {judged} is {side} this; may be repeated",
        )


def breaches(gates: Sequence[Gate], whole: Named, parts: Sequence[Named] = ()) -> Iterator[str]:
    """A gate also fails if its metric cannot be measured for the whole. A part may lack it."""
    for gate in gates:
        if whole[1][gate.metric] is None:
            yield f"{gate.metric} cannot be measured for {whole[0]}, since nothing counts toward it"
            continue
        for name, row in (whole, *parts):
            value = row.numbers.get(gate.metric)
            if value is not None and (value > gate.limit if gate.side == "above" else value < gate.limit):
                limit = report.shown(gate.metric, gate.limit)
                yield f"{gate.metric} is {report.shown(gate.metric, value)} for {name}, {gate.side} {limit}"
