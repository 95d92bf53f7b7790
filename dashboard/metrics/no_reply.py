"""Provider errors that name no version are stored under `(no reply)`, which is not a version.

It is never ranked, compared, drawn or blamed as one, and its errors are judged against all of its model's attempts.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from django.utils.translation import gettext as _

from dashboard.metrics.figures import Figures
from ingest.series import NO_REPLY


def is_version(name: str | None) -> bool:
    """None stands for all versions together."""
    return name != NO_REPLY


def version_or_model(model: str, version: str) -> str:
    """The most exact name that can be shown or asked for."""
    return version if is_version(version) else model


def only_versions(rows: Iterable[Figures]) -> list[Figures]:
    return [row for row in rows if is_version(row.labels.get("version"))]


def with_denominators(rows: Sequence[Figures]) -> Iterator[tuple[Figures, int]]:
    """Each row by model and version, with the attempts that its failures are a share of."""
    by_model: Counter[str] = Counter()
    for row in rows:
        by_model[row.labels["model"]] += row.attempts
    for row in rows:
        yield row, row.attempts if is_version(row.labels["version"]) else by_model[row.labels["model"]]


def check_comparable(*versions: str) -> None:
    if not all(map(is_version, versions)):
        raise ValueError(_("%s is not a version. Compare error rates by model or provider.") % NO_REPLY)
