"""What a result or a report says about an execution, and the names that errors are grouped by."""

import re
from typing import NamedTuple

from ingest.attempt import Outcome
from ingest.core.cache import memoised
from ingest.core.tool_results import DECLINED, ResultError, fold
from ingest.masking import Masker
from ingest.series import name_id, storable

# A check of the arguments may raise any of these.
_MAY_BE_A_CHECK = re.compile(r"valid|value|type|key|attr|arg|input|json|pars|syntax|schema|tool|model|^error$|^exc")
# Words about the arguments, or a request to do better. Words in another script may say the same.
_MAY_BE_FEEDBACK = re.compile(
    r"valid|type|arg(?:s\b|ument)|param|input|field|propert|json|pars|schema|\bformat|conver|\bcast|expected|must|should"
    r"|requir|missing|num(?:ber|eric)|integer|float|decimal|bool|string|\b(?:int|str)\b|malformed|(?<!went )wrong"
    r"|bad (?:call|value|request)|correct|\bfix|try again|retry|[^\W\da-z_]"
)
_READ_FOR_FEEDBACK = 2_000
_COMPLAINTS = (
    "invalid",
    "not valid",
    "error",
    "missing",
    "required",
    "expected",
    "must ",
    "fail",
    "unknown",
    "not found",
    "is not ",
    "bad arg",
    "malformed",
)
# Tried once one of those words is found. A call that worked may get "expected delivery" or "no errors".
_AS_A_COMPLAINT = re.compile(
    r"invalid|not valid|unexpected|unknown|not found|must |missing|is not (?:of type|one of)|bad arg|malformed"
    r"|(?:is|are|field) required|required (?:prop|field|arg|param)|expected.*\b(?:got|received|but|found)\b"
    r"|(?<!\bno )(?<!\b0 )(?<!without )(?:error|fail)(?!s?: (?:none|0))"
)
# An object may be any data, so it takes a validator's own words.
_AS_AN_OBJECTS_COMPLAINT = re.compile(
    r"""is (?:a required|not of type|not one of)|field required|invalid[_ ](?:arg|param|input|type|request|value)"""
    r"""|(?:must|should) be (?:an? |of type )?(?:valid |one of|number|integer|string|boolean|array|object)"""
    r"""|valid["']: ?false|validation_?errors?["']: ?[\[{][^\]}]|loc["']: ?[\[(]["']"""
)
_OPENING = 120
# Zod, pydantic and Ajv report a list of issues, each with its place in the arguments and a message.
_ISSUE_PLACE = re.compile(r"""["'](?:(?:path|loc)["']: ?[\[(]|instancePath["'])""")
_FIRST_ISSUE = 400
_ANSWER_TAKEN = ("Final result processed.", "Returning structured response:")


class ErrorKey(NamedTuple):
    type: str
    message: str


def of_error(error: ResultError, text: str) -> Outcome:
    """`text` is all that was said."""
    if error.type == DECLINED:
        return Outcome.NO_EXECUTION
    if error.refusal:
        return Outcome.REFUSAL
    if not _MAY_BE_A_CHECK.search(error.type.lower()):
        return Outcome.CRASH
    is_other = error.message and not _MAY_BE_FEEDBACK.search(f"{error.type} {text[:_READ_FOR_FEEDBACK]}".lower())
    return Outcome.OTHER_ERROR if is_other else Outcome.ERROR


def of_data(text: str, unoffered_tool: str | None = None) -> Outcome:
    """In any wording, a result that names a tool which the request does not offer says that there is none."""
    opening = text[:_OPENING].lower()
    if unoffered_tool and unoffered_tool.lower() in opening:
        return Outcome.COMPLAINT
    if opening.startswith("["):
        issue = text[:_FIRST_ISSUE]
        if ("message" in issue or "msg" in issue) and _ISSUE_PLACE.search(issue):
            return Outcome.COMPLAINT
    elif opening.startswith("{"):
        if _AS_AN_OBJECTS_COMPLAINT.search(opening):
            return Outcome.COMPLAINT
    elif text.startswith(_ANSWER_TAKEN):
        return Outcome.ANSWER
    else:
        for word in _COMPLAINTS:
            if word in opening:
                return Outcome.COMPLAINT if _AS_A_COMPLAINT.search(opening) else Outcome.DATA
    return Outcome.DATA


@memoised
def error_group(project_id: int, masker: Masker, kind: str, message: str) -> tuple[int, ErrorKey]:
    key = ErrorKey(storable(masker.text(kind)), storable(fold(masker.text(message))))
    return name_id(project_id, *key), key
