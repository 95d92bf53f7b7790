"""Tells an object that reports its tool's failure from one that describes something else's, such as a job's."""

import json
import re
from typing import Any, NamedTuple

from . import texts

# Keys are compared in lower case, without underscores.
_ERROR = ("errormessage", "errormsg", "errordetails", "errordetail", "errordescription", "errortext", "exception")
_MESSAGE = ("message", "msg", "detail", "details", "description", "reason", "title", "content", "value", "text")
_TYPE = ("errortype", "exceptiontype", "name", "type", "errorcode", "code")
_STATUS = ("status", "statuscode", "code", "httpstatus")
_ENVELOPE = frozenset(
    (*_ERROR, *_MESSAGE, *_TYPE, *_STATUS, "error", "errors", "iserror", "success", "successful", "ok", "data")
) | {"result", "output", "time", "timestamp", "requestid", "traceid", "tool", "toolname", "stack", "traceback"}
# Gemini takes only objects, so clients put any other result under one of these keys.
WRAPPERS = ("output", "result", "response", "return_value", "content", "text")
_NO_ERROR = frozenset(("", "none", "null", "nil", "false", "no", "n/a", "0", "ok", "success", "no error", "no errors"))
_FAILED = ("error", "failed", "failure", "fail")
_MOST_OTHER_KEYS = 3
_ID_KEY = re.compile(r"(?:^|_)(?:id|ID|uuid)$|[a-z]I[dD]$")
_ERROR_CODE = re.compile(r"[A-Z_]+_(?:ERROR|FAILED)|[\w.]*[a-z](?:Error|Exception)|Error")
_TYPE_NAME = re.compile(r"[A-Za-z_][\w.]{0,79}")


class Failure(NamedTuple):
    type: str
    message: str


def without_own_name(part: dict[str, Any]) -> dict[str, Any]:
    """Some clients repeat the tool's name beside the result in Gemini's `functionResponse`."""
    response = part.get("response")
    if type(response) is dict and response.keys() == {"name", "content"} and response["name"] == part.get("name"):
        return part | {"response": {"content": response["content"]}}
    return part


def unwrap(value: Any) -> str | None:
    """The result inside a value that only carries it: a JSON string, a text block, `{"result": ...}`."""
    if type(value) is list and value and type(value[0]) is dict and value[0].get("type") == "text":
        value = value[0]
    if type(value) is str:
        return value
    if type(value) is list:
        # One row of a table is data, so the object must hold nothing but its error.
        alone = len(value) == 1 and type(value[0]) is dict and value[0].keys() == {"error"}
        return _text(value[0]) if alone else None
    if type(value) is not dict:
        return None
    if value.get("type") == "text" and "text" in value:
        return _text(value["text"])
    return next((_text(value[key]) for key in WRAPPERS if key in value), None) if len(value) == 1 else None


def failure_in(value: Any) -> Failure | None:
    if type(value) is not dict:
        return None
    fields = _fields(value)
    others = [key for key in value if _plain(key) not in _ENVELOPE]
    if not _reports_failure(fields, others):
        return None
    error = fields.get("error")
    if type(error) is dict:
        fields = _fields(error)
    elif type(error) is str and _TYPE_NAME.fullmatch(error) and fields.get("message"):
        return Failure(error, _text(fields["message"]))
    said = [fields.get(key) for key in (*_ERROR, "error", "errors", *_MESSAGE)]
    message = next((item for item in said if item and type(item) in (str, list, dict)), error or "")
    return Failure(_type_in(fields), _text(message) if message else "")


def _reports_failure(fields: dict[str, Any], others: list[str]) -> bool:
    status = fields.get("status", fields.get("state"))
    status = status.lower() if type(status) is str else ""
    has_id = any(map(_ID_KEY.search, others))
    outcomes = [fields.get(key) for key in ("success", "successful", "ok")]
    if fields.get("iserror") is True:
        return True
    # An object with an id and a state, or with a log's level, describes something that the tool looked up.
    if (has_id and status and status != "error") or "level" in fields or len(others) > _MOST_OTHER_KEYS:
        return False
    if any(outcome is True for outcome in outcomes) or status in ("ok", "success"):
        return False
    if any(outcome is False for outcome in outcomes) or _is_set(fields.get("error")):
        return True
    if has_id:
        return False
    if any(_is_set(fields.get(key)) for key in _ERROR):
        return True
    if fields.get("errors") and type(fields["errors"]) is list:
        return (fields.get("data", True) is None or status in _FAILED) and not others
    message = next((fields[key] for key in _MESSAGE if fields.get(key)), None)
    if message is None:
        return status == "error" and not others and "name" not in fields
    if status in _FAILED:
        return (status == "error" and not others) or (type(message) is str and texts.is_error(message))
    if any(type(code := fields.get(key)) is str and _ERROR_CODE.fullmatch(code) for key in ("name", "code")):
        return "message" in fields
    is_http_error = any(_is_error_status(fields.get(key)) for key in _STATUS)
    return not others and (is_http_error or fields.get("type") in ("error", "error-text", "error-json"))


def _is_set(error: Any) -> bool:
    if type(error) is str:
        return error.strip().lower() not in _NO_ERROR and not error.strip("%± ").replace(".", "").isdigit()
    if type(error) is dict:
        return any(value and (type(value) is not str or _is_set(value)) for value in error.values())
    # Any other number is a measurement.
    return error is True or _is_error_status(error) or (type(error) is list and bool(error))


def _is_error_status(value: Any) -> bool:
    return type(value) is int and 400 <= value < 600


def _type_in(fields: dict[str, Any]) -> str:
    names = (name for key in _TYPE if type(name := fields.get(key)) is str and _TYPE_NAME.fullmatch(name))
    return next((name for name in names if name.lower() != "error"), "")


def _fields(value: dict[str, Any]) -> dict[str, Any]:
    return {_plain(key): item for key, item in value.items()}


def _plain(key: str) -> str:
    return key.lower().replace("_", "")


def _text(value: Any) -> str:
    return value if type(value) is str else json.dumps(value, ensure_ascii=False)
