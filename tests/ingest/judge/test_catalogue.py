from pathlib import Path

from ingest.judge.catalogue import CATALOGUE
from ingest.judge.manual import findings_page
from ingest.kinds import Kind


def test_every_kind_has_an_entry():
    assert list(CATALOGUE) == list(Kind)


def test_the_findings_page_is_current():
    page = (Path(__file__).parents[3] / "docs/findings.md").read_text(encoding="utf-8")
    assert page == findings_page() + "\n", "run: python -m ingest.judge.manual > docs/findings.md"
