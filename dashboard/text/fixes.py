"""A group's fixes as text to copy, and the command that proves one."""

import json
import shlex
from dataclasses import dataclass
from typing import Literal

from django.utils.translation import gettext as _

from dashboard.diagnosis.fixes import Fix, GroupDiagnosis, PinVersion, TurnOnRepair
from dashboard.diagnosis.schema_patch import SchemaPatch
from dashboard.metrics.no_reply import version_or_model
from dashboard.text.formatting import visible
from dashboard.text.highlight import as_text

REGRESSION_SET = "regression-set.jsonl"
PATCHED_TOOL = "tools.json"


@dataclass(frozen=True)
class Snippet:
    kind: Literal["repair", "schema_patch", "pin_version"]
    title: str
    language: Literal["python", "json"]
    code: str
    # For a schema patch, the whole tool with it applied, as JSON.
    patched_tool: str | None = None


def snippet(fix: Fix) -> Snippet:
    match fix:
        case TurnOnRepair(rescue):
            title = _("Repair replies in the app: add this option to init(), with the SDK’s repair extra installed.")
            code = f"toolvitals.init(repair=True{', rescue_text_calls=True' if rescue else ''})"
            return Snippet("repair", title, "python", code)
        case SchemaPatch(operations, tool):
            title = _("State the rule in the tool’s schema. This JSON Patch only adds words, and loosens nothing.")
            return Snippet("schema_patch", title, "json", visible(as_text(operations)), visible(as_text(tool)))
        case PinVersion(version):
            code = f"model={visible(json.dumps(version, ensure_ascii=False))}"
            return Snippet("pin_version", _("Ask for the model version that fails less."), "python", code)


def trial_command(diagnosis: GroupDiagnosis) -> str:
    """Tries the first fix. The endpoint is left to the user, since it gets their key."""
    worst = diagnosis.detail.versions[0]
    models, change = [version_or_model(worst.model, worst.version)], "--system new-prompt.txt"
    match next(iter(diagnosis.fixes), None):
        case TurnOnRepair(rescue):
            change = "--rescue-text-calls" if rescue else "--repair"
        case SchemaPatch():
            change = f"--tools {PATCHED_TOOL}"
        case PinVersion(version):
            models, change = [*models, version], ""
    named = [f"--model={shlex.quote(visible(' '.join(model.split())))}" for model in models]
    return " \\\n  ".join([f"toolvitals trial {REGRESSION_SET} {change}".rstrip(), *named, '--base-url "$BASE_URL"'])
