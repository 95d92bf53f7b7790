"""Pages and messages use one plain word for each concept. The API keeps its own names, such as `lost_chains`."""

import ast
import re
from pathlib import Path

import pytest

from dashboard.alerts.conditions.regression_metrics import SIGNALS
from dashboard.alerts.defaults import DEFAULTS
from dashboard.metrics.definitions import METRICS
from ingest.core.kinds import CATALOGUE

ROOT = Path(__file__).parents[3]
TEMPLATES = sorted((ROOT / "templates").rglob("*.html"))
# Each with what to say instead.
DROPPED = {
    r"\bchains?\b": "operation, or failed operation",
    r"\bdear(er|est)?\b": "expensive",
    r"\bmend(s|ed)?\b": "fix",
    r"(\d|\)s|\}\}) offers?\b": "times offered",
    r"\bkept ones\b": "samples with bodies",
    r"\bcommonest\b": "most common",
    r"\bother places?\b": "the tools or fields",
    r"^(by )?versions?$": "model version",
}


def marked_in_python():
    for path in (ROOT / "dashboard").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and re.fullmatch("_|n?gettext.*", getattr(node.func, "id", "")):
                yield from (one.value for one in node.args if isinstance(one, ast.Constant))


def shown_by_templates():
    for path in TEMPLATES:
        source = path.read_text()
        yield from (text for _, text in re.findall(r"""(?:translate |_\()(["'])(.*?)\1""", source))
        prose = re.sub(r"\{\{.*?\}\}", "{{}}", re.sub(r"\{#.*?#\}|\{%.*?%\}|<code>.*?</code>", "", source))
        yield from (" ".join(text.split()) for text in re.split("<[^>]*>", prose))


def in_tables():
    yield from (str(text) for one in METRICS.values() for text in (one.title, one.meaning))
    yield from (text for one in CATALOGUE.values() for text in (one.title, one.meaning, one.advice))
    yield from (str(signal.title) for signal in SIGNALS.values())
    yield from (rule["name"] for rule in DEFAULTS)


@pytest.mark.parametrize("source", [marked_in_python, shown_by_templates, in_tables])
def test_no_text_uses_a_word_that_was_dropped(source):
    texts = list(source())
    assert len(texts) > 100
    found = [(text, plain) for text in texts for word, plain in DROPPED.items() if re.search(word, text, re.IGNORECASE)]
    assert found == []


# The command line and the server's log, and texts that are for programs or models.
NOT_TRANSLATED = re.compile(
    r"dashboard/(api|cli|config|demo|runtime|trials)/|/migrations/|/(first_run|secret_key|schema_patch|sample)\.py"
)


def unmarked_sentences(node):
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or (
        isinstance(node, ast.Call) and re.fullmatch(r"_|n?gettext.*|logger\..*", ast.unparse(node.func))
    ):
        return
    if isinstance(node, ast.Constant | ast.JoinedStr):
        parts = getattr(node, "values", [node])
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)
        yield from re.findall(r"^[A-Z]\S* \w+ .*\.$", text)
    else:
        for child in ast.iter_child_nodes(node):
            yield from unmarked_sentences(child)


def test_every_sentence_in_the_code_of_pages_is_marked_for_translation():
    paths = [path for path in (ROOT / "dashboard").rglob("*.py") if not NOT_TRANSLATED.search(path.as_posix())]
    trees = [ast.parse(path.read_text()) for path in (*paths, ROOT / "ingest/core/kinds.py")]
    assert [text for tree in trees for text in unmarked_sentences(tree)] == [
        "The provider sent no ID token."
    ]  # Logged.


def test_every_word_in_a_template_is_marked_for_translation():
    marked_or_code = r"\{% blocktranslate.*?endblocktranslate %\}|<(script|pre|code)\b.*?</\1>|\{[#%{].*?[#%}]\}"
    sources = "".join(re.sub(marked_or_code, "", path.read_text(), flags=re.DOTALL) for path in TEMPLATES)
    attributes = re.findall(r'(?:title|alt|placeholder|aria-label|data-confirm)="(.*?)"', sources)
    words = re.findall("[A-Za-z]{2,}", " ".join([re.sub("<[^>]*>", " ", sources), *attributes]))
    assert set(words) == {"CSV", "Toolvitals"}
