"""The fixes that a group's own data supports, with the replies that show the fault. `text.fixes` writes them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dashboard.diagnosis import advice
from dashboard.diagnosis.failures import GroupDetail
from dashboard.diagnosis.schema_patch import SchemaPatch, patch
from dashboard.samples import detail as samples
from dashboard.samples.groups import Example
from ingest.core.exchange import Exchange
from ingest.core.formats import reader
from ingest.core.record import Record
from ingest.core.verdict import Finding
from ingest.models import Project

_MOST_REPLIES = 3


@dataclass(frozen=True)
class TurnOnRepair:
    rescue_text_calls: bool


@dataclass(frozen=True)
class PinVersion:
    version: str


Fix = TurnOnRepair | SchemaPatch | PinVersion


@dataclass(frozen=True)
class FaultyReply:
    example: Example
    # The faulty call's arguments, or the reply's text.
    written: Any


@dataclass(frozen=True)
class GroupDiagnosis:
    detail: GroupDetail
    advice: Sequence[advice.Advice]
    fixes: Sequence[Fix]
    replies: Sequence[FaultyReply]
    # Whether the newest attempts have a request to send again.
    can_replay: bool


def diagnose(project: Project, detail: GroupDetail) -> GroupDiagnosis:
    newest = detail.each_attempt[:_MOST_REPLIES]
    loaded = samples.describe(project, [one.sample.attempt for one in newest], with_bodies=True)
    read = [
        (example, reader.read(Record(model=sample.series.model, **sample.body)))
        for example, sample in zip(newest, loaded, strict=True)
        if sample.body
    ]
    advised = list(advice.advise(detail))
    return GroupDiagnosis(
        detail,
        advised,
        list(_fixes(detail, advised, read)),
        [FaultyReply(example, _written(exchange, example.finding)) for example, exchange in read],
        any(sample.body and sample.body.get("request") for sample in loaded),
    )


def _fixes(
    detail: GroupDetail, advised: Sequence[advice.Advice], read: Sequence[tuple[Example, Exchange]]
) -> Iterator[Fix]:
    repairable = [one.sample for one in detail.each_attempt if one.sample.repair not in (None, "no")]
    if repairable and not repairable[0].repaired_by_sdk:
        yield TurnOnRepair(any(sample.repair == "rescued" for sample in repairable))
    # Only the newest, since an older one may have had another schema.
    for (_, finding), exchange in read[:1]:
        tool = exchange.toolset.tools.get(finding.tool or "") if exchange.toolset else None
        if tool and (found := patch(tool, finding)):
            yield found
    for one in advised:
        if isinstance(one, advice.MostlyOneVersion) and one.better:
            yield PinVersion(one.better.version)


def _written(exchange: Exchange, finding: Finding) -> Any:
    choices = [exchange.fault.rejected] if exchange.fault and exchange.fault.rejected else exchange.choices
    for choice in choices[finding.choice : finding.choice + 1]:
        if finding.call is None:
            return choice.text
        for call in choice.calls[finding.call : finding.call + 1]:
            return call.arguments
    return ""
