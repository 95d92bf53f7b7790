"""The entries that LiteLLM's `generic_api` callback posts and its file loggers write, as records."""

import re
from typing import Any

import xxhash

from ingest.core import limits
from ingest.core.formats.openai.chat import ENDINGS
from ingest.core.formats.values import mapping
from ingest.core.record import BadRecord, Json, Record
from ingest.providers import provider_of_client
from ingest.series import storable
from ingest.sources import chat, native, record_ids
from ingest.sources.errors import WRONG_SHAPE

_REDACTED = "redacted-by-litellm"
_WITHHELD = "LiteLLM redacted the content. Set turn_off_message_logging to false in its settings."
_UNKNOWN_REPLY = "LiteLLM logged no readable reply for this call."
_CALL_TYPES = ("completion", "responses", "anthropic_messages", "generate_content")
_LOOKUPS = ("get_responses", "cancel_responses", "delete_responses")
# LiteLLM reports these as `stop`, or as an error of its own making.
_BROKEN_OUTPUT = re.compile(r"\b(MALFORMED_FUNCTION_CALL|MALFORMED_RESPONSE|UNEXPECTED_TOOL_CALL)\b")


def is_entry(row: Json) -> bool:
    """Tells an entry in a log file from a record of ours."""
    return "call_type" in row and "startTime" in row and "request" not in row


def to_record(entry: Any) -> Record | None:
    """None for an entry that is not an exchange with a model, such as an embedding or a hit in LiteLLM's cache."""
    if entry is None:
        return None
    if not isinstance(entry, dict) or not entry.keys() & {"response", "status"}:
        raise BadRecord("A LiteLLM log entry is an object with a status and a response")
    try:
        call_type = entry.get("call_type") or "completion"
        if entry.get("cache_hit") is True or not call_type.removesuffix("_stream").endswith(_CALL_TYPES):
            return None
        fields = _labels(entry) | _bodies(entry)
        response = mapping(entry.get("response"))
        is_running = response.get("status") in ("queued", "in_progress")
        if call_type.endswith(_LOOKUPS):
            # Only the result of a background call is news, however often it is fetched.
            if is_running or response.get("background") is False or "output" not in response:
                return None
            fields |= {"request": None, "timestamp": response.get("created_at"), "latency_ms": None, "detail": 1}
        if (is_running or "detail" in fields) and response.get("id"):
            fields["id"] = f"background-{xxhash.xxh3_128_hexdigest(ascii(response['id']).encode())}"
        record = native.to_record(fields)
    except WRONG_SHAPE as error:
        raise BadRecord(f"The entry is not in LiteLLM's logging format: {error}") from error
    # Version 0.1.0 stored a span of the same call, or an imported entry, under the reply's id.
    reply_id = str(entry.get("id") or "")
    return record_ids.aliased(record, storable(reply_id)) if record_ids.is_distinctive(reply_id) else record


def _labels(entry: Json) -> Json:
    start, end = entry.get("startTime"), entry.get("endTime")
    # Alone, `id` is the upstream's, which some servers repeat.
    suffix = xxhash.xxh3_64_hexdigest(ascii((entry.get("id"), entry.get("litellm_call_id"), start)).encode())
    tags = {"model_group": entry.get("model_group"), "team": (entry.get("metadata") or {}).get("team_alias")}
    for tag in (entry.get("request_tags") or [])[: limits.TAGS_PER_RECORD - len(tags)]:
        name, _, value = str(tag).partition(":")
        tags[name.strip()] = value.strip() or "true"
    labels = {name: tags.pop(name, None) for name in ("environment", "release", "region")}
    upstream = (entry.get("hidden_params") or {}).get("upstream_provider")
    return labels | {
        "id": f"{str(entry.get('id'))[:100]}-{suffix}",
        "timestamp": start,
        "latency_ms": max(end - start, 0) * 1000 if start and end else None,
        "provider": provider_of_client(upstream or entry.get("custom_llm_provider")),
        "model": entry.get("model"),
        # LiteLLM says 0 for a model that it has no price for.
        "cost_usd": entry.get("response_cost") or None,
        # Not a chain id: routers share it between retries, but apps also share it across whole conversations.
        "trace_id": entry.get("trace_id"),
        "session_id": entry.get("session_id") or None,
        "tags": {name: value for name, value in tags.items() if value} or None,
    }


def _bodies(entry: Json) -> Json:
    response = entry.get("response")
    if not isinstance(response, dict):
        response = {"text": response}
    asked_responses = str(entry.get("call_type")).endswith("responses") and "choices" not in response
    is_responses = asked_responses or response.get("object") == "response"
    request = _request(entry, is_responses)
    usage = (entry.get("metadata") or {}).get("usage_object") or None
    if not usage and (entry.get("prompt_tokens") or entry.get("completion_tokens")):
        usage = chat.usage(entry.get("prompt_tokens"), entry.get("completion_tokens"), 0, 0, 0)

    if entry.get("status") == "failure":
        failure = entry.get("error_information") or {}
        message = failure.get("error_message") or entry.get("error_str") or "The call failed"
        if broken := _BROKEN_OUTPUT.search(message):
            return {"request": _request(entry, False), "response": _blank(broken[1], usage)}
        code = str(failure.get("error_code"))
        error = {"status": int(code) if code.isdecimal() else None, "type": failure.get("error_class")}
        return {"request": request, "error": error | {"message": message}}

    reported = chat.body(
        id=response.get("id"),
        model=_served(entry, response.get("model")),
        usage=response.get("usage") or usage,
        service_tier=response.get("service_tier"),
    )
    if (entry.get("messages") and not request) or _is_redacted(response):
        return {"response": _blank("stop", None) | reported, "withheld": _WITHHELD}
    if response.keys().isdisjoint(("choices", "output", "content", "candidates")):
        return {"response": _blank("stop", None) | reported, "withheld": _UNKNOWN_REPLY}

    response = response | reported
    if is_responses and "prompt_tokens" in (counts := response.get("usage") or {}):
        response["usage"] = {
            key.replace("prompt_", "input_").replace("completion_", "output_"): count for key, count in counts.items()
        }
    if "choices" in response:
        response["choices"] = [_as_sent(choice) for choice in response["choices"]]
    return {"request": request, "response": response}


def _request(entry: Json, is_responses: bool) -> Json | None:
    """None if the entry has no messages, or they were redacted."""
    messages = entry.get("messages")
    if not messages or _is_redacted(messages):
        return None
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    request = (entry.get("model_parameters") or {}) | {"model": entry.get("model")}
    if is_responses:
        return request | {"input": messages, "tools": request.get("tools")}
    # These are logged as they went upstream, in that provider's shape, while the reply is in OpenAI's.
    tools = chat.function_tools(request.get("tools") or ()) or None
    return request | {"messages": messages, "tools": tools, "tool_choice": chat.tool_choice(request.get("tool_choice"))}


def _served(entry: Json, model: Any) -> Any:
    """The proxy may answer under its alias for a group of deployments, which is no version."""
    return entry.get("model") if model and model == entry.get("model_group") else model


def _as_sent(choice: Json) -> Json:
    if "message" not in choice and "text" in choice:
        choice = choice | {"message": {"role": "assistant", "content": choice["text"]}}
    reason = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    if choice.get("finish_reason") == "stop" and reason:
        if _BROKEN_OUTPUT.fullmatch(reason) or ENDINGS.get(reason.lower()) in ("paused", "length"):
            return choice | {"finish_reason": reason}
        if reason.lower() in ("error", "network_error"):
            return choice | {"finish_reason": "error"}
    return choice


def _blank(reason: str, usage: Json | None) -> Json:
    return chat.body(object="chat.completion", choices=[chat.choice(0, {}, reason)], usage=usage)


def _is_redacted(value: Any) -> bool:
    """The marker replaces whole values. A conversation that merely mentions it is not redacted."""
    if isinstance(value, dict):
        return any(map(_is_redacted, value.values()))
    return any(map(_is_redacted, value)) if isinstance(value, list) else bool(value == _REDACTED)
