"""The masked, compressed form in which a record's bodies and findings are kept."""

from collections.abc import Container, Sequence
from contextlib import suppress
from operator import is_
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
import xxhash

from ingest import limits
from ingest.assess import Assessment
from ingest.core.cache import Cache
from ingest.core.exchange import Turn
from ingest.core.record import Json
from ingest.encoding import compress, to_json
from ingest.masking import Masker
from ingest.masking.findings import masked_finding
from ingest.storage import parts, toolsets

CONVERSATION_FIELDS = ("messages", "input", "contents")
_RECORD_FIELDS = ("error", "expect_json", "app_error", "withheld", "abandoned")
_LONGEST_KEPT_TEXT = 8_000
_KEY_BYTES = 150

# An agent sends its whole history with each step, and masking costs more than all the rest.
_masked_messages: Cache[tuple[Masker, str, bytes], msgspec.Raw] = Cache(16 * 2**20)


class PackedBody(NamedTuple):
    findings: bytes
    text: parts.Packed


class _Unmasked(NamedTuple):
    kept: Json
    notes: list[str]
    size: int


def pack_all(items: Sequence[Assessment], masker: Masker, with_tools: Container[str]) -> list[PackedBody]:
    """Stage by stage, as in `assess_all`. Tools are left to the toolset, unless `with_tools` names the attempt."""
    chosen = [_choose(item, masker, item.attempt.id in with_tools) for item in items]
    texts = [to_json(_masked(kept, size, masker)) for kept, _, size in chosen]
    verdicts = [_verdict(item, one.notes, masker) for item, one in zip(items, chosen, strict=True)]
    return list(map(PackedBody, map(compress, verdicts), map(parts.pack, texts)))


def _choose(item: Assessment, masker: Masker, with_tools: bool) -> _Unmasked:
    record, request = item.record, item.record.request
    kept: Json = {}
    notes = list(item.verdict.notes)
    if request is not None:
        kept["request"] = (
            toolsets.without_definitions(request) if item.attempt.toolset_id and not with_tools else request
        )
    # After the request, which other bodies may share.
    kept |= {name: value for name in _RECORD_FIELDS if (value := getattr(record, name))}
    # A stream is kept reassembled, since a secret split across chunks could not be masked.
    if (response := item.exchange.response) is not None:
        kept["response"] = response
    if record.error == {}:
        kept["error"] = {}
    if record.url:
        kept["url"] = _bare(record.url)
    # What is nested too deeply to be measured is left out by masking.
    size = 0
    with suppress(RecursionError):
        if (size := _size(kept, item.exchange.turns)) > limits.KEPT_BODY_BYTES:
            notes += _shorten(kept, masker)
    return _Unmasked(kept, notes, size)


def _verdict(item: Assessment, notes: list[str], masker: Masker) -> bytes:
    findings = [masked_finding(finding, masker) for finding in item.verdict.findings]
    return to_json({"findings": findings, "notes": masker.value(notes)})


def _size(kept: Json, turns: Sequence[Turn]) -> int:
    """A conversation whose text alone is over the limit is not encoded, since most of it is about to be dropped."""
    spoken = sum(len(turn.text) for turn in turns)
    return spoken if spoken > limits.KEPT_BODY_BYTES else len(to_json(kept))


def _masked(kept: Json, size: int, masker: Masker) -> Json:
    if size > parts.SMALL and "request" in kept:
        # A message may be nested too deeply to be hashed.
        with suppress(RecursionError):
            return _masked_by_message(kept, masker)
    return masker.fields(kept)


def _masked_by_message(kept: Json, masker: Masker) -> Json:
    request = kept["request"]
    names = [name for name in CONVERSATION_FIELDS if isinstance(request.get(name), list)]
    masked = masker.fields(kept | {"request": request | {name: [] for name in names}})
    for name in names:
        masked["request"][name] = [_masked_message(masker, name, message) for message in request[name]]
    return masked


def _masked_message(masker: Masker, name: str, message: Any) -> msgspec.Raw:
    key = masker, name, xxhash.xxh3_128_digest(to_json(message))
    if masked := _masked_messages.get(key):
        return masked
    text = to_json(masker.value(message, name))
    return _masked_messages.keep(key, msgspec.Raw(text), len(text) + _KEY_BYTES)


def _bare(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _shorten(kept: Json, masker: Masker) -> list[str]:
    """Drops the oldest messages, then the middle of long texts, until the body fits. Returns notes on what was cut."""
    notes = []
    request = kept.get("request", {})
    room = limits.KEPT_BODY_BYTES // 2
    for name in CONVERSATION_FIELDS:
        if isinstance(messages := request.get(name), list):
            start = len(messages)
            while start and room > 0:
                start -= 1
                room -= min(len(to_json(messages[start])), 2 * _LONGEST_KEPT_TEXT)
            if start:
                kept["request"] = request | {name: messages[start:]}
                notes.append(f"The oldest {start:,} of {len(messages):,} messages were not kept.")
    for part in kept:
        # The reply is the evidence, so it gets more room.
        if len(to_json(kept[part])) > limits.KEPT_BODY_BYTES * (4 if part == "response" else 1):
            kept[part] = _clipped(kept[part], masker)
            notes.append(f"Long texts in the {part} were kept without their middle.")
    return notes


def _clipped(value: Any, masker: Masker, depth: int = 0) -> Any:
    """Copies only what holds a long text, since masking is about to copy all of it."""
    if depth > limits.KEPT_DEPTH:
        # Masking leaves this part out.
        return value
    if isinstance(value, dict):
        items = [_clipped(item, masker, depth + 1) for item in value.values()]
        return value if all(map(is_, items, value.values())) else dict(zip(value, items, strict=True))
    if isinstance(value, list):
        items = [_clipped(item, masker, depth + 1) for item in value]
        return value if all(map(is_, items, value)) else items
    if not isinstance(value, str) or len(value) <= 2 * _LONGEST_KEPT_TEXT:
        return value
    # Masked with a margin first, so that a cut cannot leave half a secret unrecognised.
    half = _LONGEST_KEPT_TEXT // 2
    head, tail = masker.text(value[:_LONGEST_KEPT_TEXT])[:half], masker.text(value[-_LONGEST_KEPT_TEXT:])[-half:]
    return f"{head} [… {len(value) - 2 * half:,} characters not kept …] {tail}"
