"""OpenInference spans. Many hold the provider's raw bodies, which survive the SDK's cap on attributes."""

from typing import Any

import msgspec

from ingest.core.formats.tool_lists import Undecoded, request_from
from ingest.core.formats.values import mapping, mappings
from ingest.core.record import Json
from ingest.sources import chat
from ingest.sources.errors import WRONG_SHAPE
from ingest.sources.otlp import description
from ingest.sources.otlp.description import Description, decoded, first, indexed
from ingest.sources.otlp.telemetry import Span

_CHUNK = "chat.completion.chunk"
_REDACTED = "__REDACTED__"
_HIDDEN = (
    "The span holds no reply content. Unset OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_ settings."
)
_UNFINISHED = "The span ended before the streamed reply did."
_ECHOED = (
    "model",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "text",
    "temperature",
    "max_output_tokens",
    "previous_response_id",
    "conversation",
)
_INPUTS, _OUTPUTS, _TOOLS, _CHOICES = "llm.input_messages.", "llm.output_messages.", "llm.tools.", "llm.choices."
_FIELDS = msgspec.json.Decoder(Undecoded)


def describe(span: Span) -> Description:
    get = span.attributes.get
    provider = get("llm.provider") or get("llm.system")
    request, response = _request(get("input.value")), _response(get("output.value"))
    history = _history_field(response)
    if history and isinstance(request, dict) and "model" in request and history in request:
        return Description(provider, request["model"], request, response, raw=True, withheld=_unfinished(response))
    if history == "input" and isinstance(request, list):
        return Description(provider, response.get("model"), _echoed_request(request, response), response, raw=True)
    if span.failure and isinstance(request, dict) and "model" in request and not history:
        return Description(provider, request["model"], request, {}, raw=True)

    rebuilt = _rebuilt(span, provider, response)
    # Alone, a raw reply has no schemas to be judged against; it is still better than one with pieces missing.
    if history and rebuilt.withheld:
        return Description(provider, rebuilt.model, None, response, withheld=_unfinished(response))
    return rebuilt


def _request(text: Any) -> Any:
    """As `decoded`, but a list of tools that was seen before is not decoded again."""
    try:
        return request_from(_FIELDS.decode(text))
    except WRONG_SHAPE:
        return decoded(text)


def _response(text: Any) -> Any:
    """The Agents SDK for JavaScript puts a chat completion in a list."""
    match value := decoded(text):
        case [{"choices": _} as completion]:
            return completion
    return value


def _echoed_request(items: list[Any], response: Json) -> Json:
    """The Agents SDK's span holds only the input items, but a Responses reply repeats the rest of its request."""
    echoed = {name: response[name] for name in _ECHOED if response.get(name) is not None}
    return echoed | {"input": list(map(_as_sent, items))}


def _as_sent(item: Any) -> Any:
    """In JavaScript, it has names of its own for calls and their results."""
    match item:
        case {"type": "function_call", "callId": call_id}:
            return item | {"call_id": call_id}
        case {"type": "function_call_result", "callId": call_id, "output": {"text": output} | output}:
            return {"type": "function_call_output", "call_id": call_id, "output": output}
    return item


def _history_field(response: Any) -> str | None:
    """Where the request keeps its messages, if this is a provider's reply and not a framework's own object."""
    if not isinstance(response, dict):
        return None
    if response.get("object") == "response":
        return "input"
    if "choices" in response and response.get("object") != "text_completion":
        return "messages"
    return "messages" if response.get("type") == "message" and "content" in response else None


def _unfinished(response: Json) -> str | None:
    """The span of a stream that the app stopped reading holds whatever had arrived."""
    if response.get("object") == _CHUNK:
        return None if any(choice.get("finish_reason") for choice in response["choices"]) else _UNFINISHED
    return _UNFINISHED if response.get("type") == "message" and not response.get("stop_reason") else None


def _rebuilt(span: Span, provider: Any, output: Any) -> Description:
    get = span.attributes.get
    flat = description.flattened(span.attributes, (_INPUTS, _OUTPUTS, _TOOLS, _CHOICES))
    parameters = decoded(get("llm.invocation_parameters")) or {}
    model = get("llm.request.model_name") or first(parameters, "model", "model_name") or get("llm.model_name")
    tools = [decoded(item.get("tool.json_schema")) for item in indexed(flat, _TOOLS)] or parameters.get("tools") or []
    inputs = [_message(item) for item in indexed(flat, _INPUTS)]
    whole = not span.dropped_attributes
    request = description.request(
        model,
        chat.paired(inputs) if whole and not any(map(_is_redacted, inputs)) else [],
        tools if whole and all(tools) else [],
        tool_choice=chat.tool_choice(parameters.get("tool_choice")),
        max_tokens=first(parameters, "max_tokens", "max_completion_tokens", "max_output_tokens"),
        temperature=parameters.get("temperature"),
    )

    outputs = [_message(item) for item in indexed(flat, _OUTPUTS)]
    outputs += [{"content": item.get("completion.text")} for item in indexed(flat, _CHOICES)]
    text = get("output.value")
    if not outputs and text and text != _REDACTED and get("output.mime_type") != "application/json":
        outputs = [{"content": text}]
    generated = _langchain_message(output)
    listed = {call["id"] for message in outputs for call in message.get("tool_calls", ())}
    unparsed = [call for call in mappings(generated.get("invalid_tool_calls")) if call.get("id") not in listed]
    if outputs and unparsed:
        outputs.append({"tool_calls": [chat.tool_call(*map(call.get, ("id", "name", "args"))) for call in unparsed]})
    reason = get("llm.finish_reason")
    choices = [chat.choice(0, _merged(outputs), reason)] if outputs else []
    withheld = None
    if not whole:
        withheld = description.DROPPED
    elif not outputs or any(map(_is_redacted, outputs)):
        withheld = _HIDDEN
    elif description.cut_arguments(choices, flat):
        withheld = description.CUT_SHORT

    # LangChain keeps the response id, which matches its span to the provider client's.
    output = (output.get("llm_output") or output) if isinstance(output, dict) else {}
    counts = ("prompt", "completion", "prompt_details.cache_read", "prompt_details.cache_write")
    more = {
        "prompt_tokens_details": {"audio_tokens": get("llm.token_count.prompt_details.audio")},
        "completion_tokens_details": {"audio_tokens": get("llm.token_count.completion_details.audio")},
        "cost": get("llm.cost.total") or None,
    }
    response = description.completion(
        choices,
        reason,
        id=output.get("id") or mapping(generated.get("response_metadata")).get("id"),
        service_tier=output.get("service_tier"),
        model=get("llm.response.model_name") or get("llm.model_name"),
        usage=chat.usage(
            *(get(f"llm.token_count.{name}") for name in (*counts, "completion_details.reasoning")), more=more
        ),
    )
    return Description(provider, model, request, response, withheld=withheld)


def _langchain_message(output: Any) -> Json:
    """LangChain's own form of the reply. Only it has the calls whose JSON was broken, and the id of a stream."""
    match output:
        case {"generations": [[{"message": {"kwargs": dict(message)}}, *_], *_]}:
            return message
    return {}


def _message(item: Json) -> Json:
    contents = indexed(item, "message.contents.")
    # Anthropic's spans list each call in both places.
    listed = indexed(item, "message.tool_calls.") or [part for part in contents if "tool_call.function.name" in part]
    calls = [
        chat.tool_call(*(call.get(f"tool_call.{field}") for field in ("id", "function.name", "function.arguments")))
        for call in listed
    ]
    if name := item.get("message.function_call_name"):
        calls.append(chat.tool_call(None, name, item.get("message.function_call_arguments_json")))
    texts = [
        part.get("message_content.text") or ("[image]" if part.get("message_content.type") == "image" else "")
        for part in contents
        if part.get("message_content.type") != "reasoning"
    ]
    return chat.body(
        role="assistant" if item.get("message.role") == "model" else item.get("message.role") or "user",
        content=item.get("message.content") or "".join(texts) or None,
        tool_calls=calls or None,
        tool_call_id=item.get("message.tool_call_id"),
    )


def _merged(outputs: list[Json]) -> Json:
    """Output messages are usually the items of one reply, and only sometimes several choices."""
    calls = [call for output in outputs for call in output.get("tool_calls", ())]
    return chat.body(content="".join(output.get("content") or "" for output in outputs), tool_calls=calls or None)


def _is_redacted(message: Json) -> bool:
    arguments = (call["function"]["arguments"] for call in message.get("tool_calls", ()))
    return _REDACTED in (message.get("content") or "") or _REDACTED in arguments
