"""Replaces a request's conversation with digests. Only fields named here leave as they are."""

import json
from typing import Any

from toolvitals._core.digests import canonical, digest, placeholder
from toolvitals._core.tool_results import WRAPPERS, as_text, read_result, unwrap, withheld_error, without_own_name
from toolvitals.encoding.events import parse
from toolvitals.settings import Json


def names(text: str) -> frozenset[str]:
    """Field names in both the spellings that Gemini takes."""
    snake = text.split()
    camel = [first + "".join(map(str.title, rest)) for first, *rest in (name.split("_") for name in snake)]
    return frozenset(snake + camel)


_SETTINGS = names(
    """model models model_id tools tool_choice tool_config functions function_call mcp_servers response_format format
    output_format output_config generation_config inference_config performance_config safety_settings options stop
    stop_sequences stream_options reasoning reasoning_effort thinking think verbosity service_tier speed inference_geo
    modalities include truncation previous_response_id conversation cached_content anthropic_version anthropic_beta
    keep_alive provider cache_control prompt_cache_retention prompt_cache_options thread previous_interaction_id agent
    response_mime_type guided_json structured_outputs json_schema"""
)
_NESTED_REQUESTS = names("additional_model_request_fields extra_body nvext")
# The fields that define or name tools and formats, by the type of the item that has them.
_DEFINITIONS = {
    "tool_addition": ("tool",),
    "tool_removal": ("tool",),
    "system_input": ("added_tools", "removed_tools"),
    "tool_search_result": ("result",),
    "configuration_update": ("text",),
}
_CONVERSATION = names("messages input contents system system_instruction instructions")
_STRUCTURE = names(
    "role type id call_id tool_call_id tool_use_id tool_name server_label status ttl namespace toolset_name"
)
_CONTAINERS = names(
    "content parts output summary tool_calls cache_control cache_point reasoning_content caller tool_changes"
)
_CALLS = names("function custom function_call tool_use")
_RESULTS = names("function_response tool_result")
_RESULT_TYPES = ("_output", "tool_result", "function_result")
_ARGUMENTS = names("arguments args input")


def _tool_names(tools: Any) -> set[str]:
    definitions = (
        [tool.get("function", tool) for tool in tools if isinstance(tool, dict)] if type(tools) is list else []
    )
    return {str(definition.get("name")) for definition in definitions if isinstance(definition, dict)}


def _bare(result: Any) -> str:
    """The same text in every wire format, so that a fallback to another is seen to repeat the result."""
    if isinstance(result, dict) and len(result) == 1 and result.keys() <= {"error", *WRAPPERS}:
        return _bare(*result.values())
    if not isinstance(result, str):
        return canonical(result)
    parsed = parse(result) if result.startswith(("{", "[")) else None
    return _bare(parsed.value) if parsed else result


class Withholder:
    """Withholds one request, and remembers what it hid so that echoes of it can be recognised."""

    def __init__(self) -> None:
        self.hidden: list[str] = []
        # Whether the result that is being walked is marked as an error.
        self._flagged = False
        self._role = ""
        self._tools: set[str] = set()

    def request(self, request: Json) -> Json:
        self._tools = _tool_names(request.get("tools"))
        withheld = {}
        for name, value in request.items():
            if name in _SETTINGS or (name == "text" and isinstance(value, dict) and value.keys() <= _SETTINGS):
                withheld[name] = value
            elif name in _CONVERSATION:
                withheld[name] = self._walk(value)
            elif name in _NESTED_REQUESTS and isinstance(value, dict):
                withheld[name] = self.request(value)
            else:
                withheld[name] = self.opaque(value)
        return withheld

    def text(self, text: str) -> str:
        if not text.strip():
            return text
        self.hidden.append(text)
        return placeholder(text)

    def opaque(self, value: Any) -> Any:
        """A value of unknown meaning, whose keys may be private too. It keeps its JSON type."""
        if isinstance(value, str):
            return self.text(value)
        if value and isinstance(value, dict):
            return {"withheld": self._hide(canonical(value))}
        if value and isinstance(value, list):
            return [self.text(canonical(value))]
        return value

    def _hide(self, text: str) -> str:
        self.hidden.append(text)
        return digest(text)

    def _walk(self, value: Any, parent: str = "", in_result: bool = False) -> Any:
        if isinstance(value, list):
            if any(isinstance(item, (int, float)) for item in value):
                return self.opaque(value)  # Token ids.
            return [self._walk(item, parent, in_result) for item in value]
        if isinstance(value, str):
            return self._result_text(value) if in_result else self._spoken(value)
        if not isinstance(value, dict):
            return value
        if parent in _RESULTS:
            value = without_own_name(value)
        self._role = value.get("role", self._role)
        kind = str(value.get("type"))
        is_call = parent in _CALLS or parent == "tool_calls" or kind.endswith(("_call", "tool_use", "_request"))
        is_result = (
            parent in _RESULTS
            or value.get("role") in ("tool", "function")
            or (kind.endswith(_RESULT_TYPES) and kind != "model_output")
        )
        if is_result and not in_result:
            self._flagged = value.get("is_error") is True or value.get("status") in ("error", "failed")
        if in_result and not (value.keys() & {"type", "text", "json"}):
            return self._result_object(value)
        kept = () if in_result else _DEFINITIONS.get(kind, ())
        return {
            name: item if name in kept else self._field(name, item, is_call, is_result, in_result)
            for name, item in value.items()
        }

    def _field(self, name: str, value: Any, is_call: bool, is_result: bool, in_result: bool) -> Any:
        is_structure = name in _STRUCTURE or (name == "name" and (is_call or is_result))
        # A tool's own data may use any key, so within a result only a content block's type is structure.
        if isinstance(value, str) and (name == "type" if in_result else is_structure):
            return value
        if name in ("tools", "toolAddition", "toolRemoval") and not in_result:
            return value
        if is_call and name in _ARGUMENTS:
            return self._arguments(value)
        if (is_result and name == "response") or (in_result and name == "json"):
            return self._result_object(value)
        if is_result and name in ("content", "output", "result") and isinstance(value, dict):
            return self._result_object(value)
        if (
            name == "text"
            or (is_result and name == "result")
            or name in _CONTAINERS
            or name in _CALLS
            or name in _RESULTS
        ):
            return self._walk(value, name, is_result or in_result)
        return self.opaque(value)

    def _arguments(self, arguments: Any) -> Any:
        if not isinstance(arguments, str):
            return {"withheld": self._hide(canonical(arguments))}
        parsed = parse(arguments)
        return json.dumps({"withheld": self._hide(canonical(parsed.value) if parsed else arguments)})

    def _spoken(self, text: str) -> str:
        """Where calls and results are written as text, their headings, ids and tools' names stay."""
        if as_text.ANSWER_TOOL not in self._tools or self._role not in ("user", "assistant"):
            return self.text(text)
        if self._role == "assistant":
            quoted = as_text.QUOTED_CALL.findall(text)
            calls = [{"id": id, "function": {"name": name}} for id, name in quoted if name in self._tools]
            return self.text(text) + (json.dumps(calls) if calls else "")
        opening, *rest = as_text.HEADING.split(text)
        # Each part has its own digest, so a text that gains a part still begins as it did.
        parts = [opening, *rest[1::2]]
        parts = [part.removesuffix("\n") for part in parts[:-1]] + parts[-1:]
        headed = [self._headed(heading, part) for heading, part in zip(rest[::2], parts[1:], strict=True)]
        return "\n".join([self.text(parts[0]), *headed] if opening else headed)

    def _headed(self, heading: str, text: str) -> str:
        hidden = self.text(text)
        if heading != "New task" and (error := read_result(text, heading == "Error")):
            blamed = as_text.BLAMED_TOOL.match(text)
            tool = {"tool": blamed[1]} if blamed and blamed[1] in self._tools else {}
            hidden = json.dumps(withheld_error(error, placeholder(text)) | tool)
        return f"{heading}:\n{hidden}"

    def _result_text(self, text: str) -> str:
        if not text.strip():
            return text
        self.hidden.append(text)
        error, hidden = read_result(text, self._flagged), placeholder(_bare(text))
        return json.dumps(withheld_error(error, hidden)) if error else hidden

    def _result_object(self, result: Any) -> Any:
        if result is None or result == {}:
            return result
        self.hidden.append(canonical(result))
        error, bare = read_result(unwrap(result) or json.dumps(result), self._flagged), _bare(result)
        if error:
            return withheld_error(error, placeholder(bare))
        return {"output": placeholder(bare) if bare.strip() else bare}
