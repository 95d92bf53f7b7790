"""Makes a finished attempt into one line of JSON."""

import json
from typing import Any

from toolvitals.encoding import credentials, events, media, replies, threads
from toolvitals.encoding.events import Body
from toolvitals.encoding.raw import RawRecord
from toolvitals.encoding.withhold import echoes
from toolvitals.encoding.withhold.prompts import Withholder
from toolvitals.settings import Json

REQUEST_BYTES = 16 * 2**20
PLAIN_TEXT_CHARACTERS = 4_000

_encoder = json.JSONEncoder(separators=(",", ":"), default=str)


def _dumps(value: Any) -> bytes:
    return _encoder.encode(value).encode()


def encode(attempt: RawRecord) -> bytes | None:
    """The record, or None if `before_send` dropped it."""
    fields, settings = dict(attempt.fields), attempt.settings
    secrets: list[str] = []
    if attempt.written:
        bodies = replies.written_bodies(attempt)
        request = bodies.pop("request", None)
    else:
        request, bodies = events.parse(attempt.request), {}
    request = request if request and isinstance(request.value, dict) else None
    if request:
        _clean(request, secrets)
    if attempt.written:
        _clean_reply(bodies, attempt, secrets)
    else:
        bodies = _reply(attempt, fields, secrets, skim=settings.send_prompts and not settings.before_send)
    if request:
        threads.carry_tools(request, bodies.get("response") or bodies.get("chunks"))
    if not settings.send_prompts:
        withholder = Withholder()
        request = request and Body(withholder.request(request.value))
        bodies = {name: Body(echoes.remove(name, body.value, withholder)) for name, body in bodies.items()}
    if request:
        request.source = request.source or _dumps(request.value)
        if len(request.source) <= REQUEST_BYTES:
            bodies["request"] = request
    if settings.before_send:
        # Copied, because labels are shared between records.
        record = settings.before_send(json.loads(_dumps(fields)) | {name: body.value for name, body in bodies.items()})
        return None if record is None else _dumps(dict(record))
    pieces = [_dumps(fields)[:-1]]
    for name, body in bodies.items():
        pieces += [f',"{name}":'.encode(), body.source or _dumps(body.value)]
    # Each body is valid JSON, where a line break can only be white space.
    return b"".join([*pieces, b"}"]).replace(b"\n", b" ").replace(b"\r", b" ")


def _reply(attempt: RawRecord, fields: Json, secrets: list[str], *, skim: bool) -> dict[str, Body]:
    bodies = replies.captured_bodies(attempt, fields, skim=skim)
    _clean_reply(bodies, attempt, secrets)
    if any(body.is_skimmed and body.source is None for body in bodies.values()):
        return _reply(attempt, fields, secrets, skim=False)  # It has changed, so it is written anew from every event.
    return bodies


def _clean_reply(bodies: dict[str, Body], attempt: RawRecord, secrets: list[str]) -> None:
    for name, body in bodies.items():
        _clean(body, [])
        _mask_errors(name, body, attempt, secrets)


def _clean(body: Body, secrets: list[str]) -> None:
    known = len(secrets)
    credentials.remove(body.value, secrets)
    for event in body.value if isinstance(body.value, list) else ():
        if snapshot := events.snapshot_in(event):
            credentials.remove(snapshot, secrets)
    may_hold_media = isinstance(body.value, (dict, list)) and _has_large_part(body)
    if (may_hold_media and media.remove(body.value)) or len(secrets) > known:
        body.source = None


def _mask_errors(name: str, body: Body, attempt: RawRecord, secrets: list[str]) -> None:
    """Only in errors and plain text: a placeholder key such as "anything" is also a word that a model writes."""

    def masked(value: Any) -> Any:
        body.source = None
        return credentials.mask(value, secrets + credentials.of_request(attempt.headers, attempt.query))

    if isinstance(body.value, list):
        body.value = [masked(event) if events.is_error(event) else event for event in body.value]
    elif isinstance(body.value, str):
        body.value = masked(body.value)[: None if attempt.written else PLAIN_TEXT_CHARACTERS]
    elif name == "error" or events.is_error(body.value):
        body.value = masked(body.value)
        if name == "error" and isinstance(body.value, dict) and isinstance(page := body.value.get("body"), str):
            body.value["body"] = page[:PLAIN_TEXT_CHARACTERS]  # Cut after masking, or half a secret could be left.


def _has_large_part(body: Body) -> bool:
    if body.source is None:
        return True
    if isinstance(body.value, dict):
        return len(body.source) > media.LARGE
    # A quick test for a long stream: a large string leaves some stretch of this length without a quotation mark.
    step = media.LARGE // 2
    return any(body.source.find(b'"', at, at + step) < 0 for at in range(0, len(body.source) - step, step))
