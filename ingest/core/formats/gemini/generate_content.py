"""Gemini generateContent, on Google's API and on Vertex. Every key may be in camel or snake case."""

from collections.abc import Iterable
from typing import Any

from ...exchange import Call, Choice, Ending, Exchange, Fault, Tool, Turn
from ...json_codec import encoded
from ...record import Json
from ...tool_results import WRAPPERS, without_own_name
from ..content import Role, block_text, joined, role_of, unwrap_thinking
from ..toolsets import function_tool, provider_tool, toolset
from ..usage import read_gemini
from ..values import count, epoch, identifier, mapping, mappings, number, string
from .schema import camel, json_schema
from .stream import assemble as assemble

NAME = "gemini"
OWNER = "google"

_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION"),
    *("PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)
ENDINGS: dict[str, Ending] = {
    "MAX_TOKENS": "length",
    "TOO_MANY_TOOL_CALLS": "length",
    "UNEXPECTED_TOOL_CALL": "forbidden",
    "CONTINUATION": "paused",
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE"), "malformed"),
    **dict.fromkeys(_FILTERS, "refused"),
}
# Vertex can write an enum as its number.
_NUMBERED_REASONS = dict(
    enumerate(
        (
            *("", "STOP", "MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
            *("MALFORMED_FUNCTION_CALL", "MODEL_ARMOR"),
        )
    )
)
_NUMBERED_MODES = {2: "any", 3: "none"}
_JSON_TYPES = ("application/json", "APPLICATION_JSON")
_HOSTED_CALLS = ("executableCode", "executable_code", "toolCall", "tool_call")
_HOSTED_RESULTS = ("codeExecutionResult", "code_execution_result", "toolResponse", "tool_response")
_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")


def read_request(request: Json, exchange: Exchange) -> None:
    get = request.get
    # The client library takes everything but the contents in one `config`.
    if config := mapping(get("config")):
        get = (config | request | {"generationConfig": config}).get
    turns: list[Turn] = []
    if system := get("systemInstruction") or get("system_instruction"):
        _add_turns("system", mapping(system).get("parts", system), turns)
    contents = get("contents")
    for content in contents if type(contents) is list else [contents]:
        _add_turns(role_of(mapping(content)), mapping(content).get("parts", content), turns)
    exchange.turns = turns
    exchange.toolset = toolset(get("tools"), _tools)
    if cache := get("cachedContent") or get("cached_content"):
        exchange.stored_history, exchange.lists_all_tools = string(cache), False
    if tool_config := mapping(get("toolConfig") or get("tool_config")):
        calling = mapping(tool_config.get("functionCallingConfig") or tool_config.get("function_calling_config"))
        names = calling.get("allowedFunctionNames") or calling.get("allowed_function_names")
        mode = calling.get("mode")
        mode = _NUMBERED_MODES.get(mode, "") if type(mode) is int else string(mode).lower()
        exchange.limit_calls(mode, [string(name) for name in names] if type(names) is list else ())
    if generation := mapping(get("generationConfig") or get("generation_config")):
        _read_generation_config(generation, exchange)


def _read_generation_config(config: Json, exchange: Exchange) -> None:
    get = config.get
    exchange.temperature = number(get("temperature"))
    exchange.max_tokens = count(get("maxOutputTokens") or get("max_output_tokens")) or None
    if (get("responseMimeType") or get("response_mime_type")) == "application/json":
        exchange.wants_json = True
        plain = get("responseJsonSchema") or get("response_json_schema")
        exchange.output_schema = plain or json_schema(get("responseSchema") or get("response_schema"))
    for wanted in mappings(get("responseFormat") or get("response_format")):
        text = mapping(wanted.get("text"))
        if (text.get("mimeType") or text.get("mime_type")) in _JSON_TYPES:
            exchange.wants_json, exchange.output_schema = True, text.get("schema") or text.get("jsonSchema")


def _tools(entry: Json) -> Iterable[Tool]:
    for key, value in entry.items():
        if camel(key) == "functionDeclarations":
            for declaration in mappings(value):
                plain = declaration.get("parametersJsonSchema") or declaration.get("parameters_json_schema")
                yield function_tool(declaration, plain or json_schema(declaration.get("parameters")))
        elif value is not None:
            yield provider_tool(camel(key))


def _add_turns(role: Role, parts: Any, turns: list[Turn]) -> None:
    texts, calls = [], []
    for part in parts if type(parts) is list else [parts]:
        get = mapping(part).get
        if text := part if type(part) is str else get("text"):
            if not get("thought"):
                texts.append(string(text))
        elif call := get("functionCall") or get("function_call"):
            calls.append(_call(mapping(call)))
        elif result := mapping(get("functionResponse") or get("function_response")):
            response = without_own_name(result).get("response")
            turns.append(Turn("tool", _result(response), (), None, string(result.get("name")) or None))
            turns[-1].running = (result.get("willContinue") or result.get("will_continue")) is True
        elif any(map(get, _MEDIA)):
            texts.append(block_text(part))
    if role == "assistant" or calls:
        # Chat histories keep each chunk of a streamed reply as a content of its own.
        if calls and turns and turns[-1].role == "assistant" and isinstance(turns[-1].calls, list):
            turns[-1].calls += calls
        else:
            turns.append(Turn("assistant", "".join(texts), calls))
    elif texts:
        turns.append(joined("user" if role == "tool" else role, texts))


def _result(response: Any) -> str:
    """The API takes only objects, so clients wrap a plain result, which other formats carry bare."""
    if type(response) is dict and len(response) == 1:
        ((key, value),) = response.items()
        if key in WRAPPERS and type(value) is str and value.strip():
            return value
    return "" if response is None else encoded(response).decode()


def _call(call: Json) -> Call:
    arguments = call.get("args")
    return Call(string(call.get("name")), {} if arguments is None else arguments, identifier(call.get("id")))


def read_reply(body: Json, exchange: Exchange) -> None:
    get = body.get
    exchange.served_model = string(get("modelVersion") or get("model_version"))
    if created := get("createTime") or get("create_time"):
        exchange.created = epoch(created)
    read_gemini(body, exchange)
    exchange.choices = [_choice(candidate) for candidate in mappings(get("candidates"))]
    for choice in exchange.choices:
        if choice.finish_reason == "MISSING_THOUGHT_SIGNATURE":
            exchange.fault = Fault("error", "a call in the history lacks its thought signature", "history")
    if feedback := mapping(get("promptFeedback") or get("prompt_feedback")):
        reason = feedback.get("blockReason") or feedback.get("block_reason")
        if reason and not string(reason).endswith("UNSPECIFIED"):
            detail = string(feedback.get("blockReasonMessage")) or "the prompt was blocked"
            exchange.choices = [Choice(finish_reason=string(reason) or "BLOCKED", ending="refused", detail=detail)]


def _choice(candidate: Json) -> Choice:
    reason = candidate.get("finishReason") or candidate.get("finish_reason")
    reason = _NUMBERED_REASONS.get(reason, "OTHER") if type(reason) is int else string(reason)
    detail = string(candidate.get("finishMessage") or candidate.get("finish_message"))
    calls: list[Call] = []
    choice = Choice("", "", calls, reason, ENDINGS.get(reason, ""), detail)
    texts: list[str] = []
    thoughts: list[str] = []
    commentary = 0
    for part in mappings(mapping(candidate.get("content")).get("parts")):
        get = part.get
        if call := get("functionCall") or get("function_call"):
            calls.append(_call(mapping(call)))
        elif text := get("text"):
            (thoughts if get("thought") else texts).append(string(text))
        elif hosted := next(filter(None, map(get, _HOSTED_CALLS)), None):
            calls.append(Call(string(mapping(hosted).get("toolType")) or "codeExecution", hosted, hosted=True))
            commentary = len(texts)
        elif any(map(get, _MEDIA + _HOSTED_RESULTS)):
            choice.has_media = True
    choice.text, choice.reasoning = "".join(texts), "".join(thoughts)
    choice.answer_start = sum(map(len, texts[:commentary])) if commentary else 0
    return unwrap_thinking(choice)
