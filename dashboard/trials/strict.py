"""A request with constrained decoding turned on."""

from typing import Any

from ingest.record import Json

_ONE_SCHEMA = ("items",)
_SCHEMA_LISTS = ("anyOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "$defs", "definitions")


def strictly(request: Json) -> Json:
    changed = dict(request)
    if tools := request.get("tools"):
        changed["tools"] = [_constrained(tool, "function", "parameters") for tool in tools]
    if "response_format" in request:
        changed["response_format"] = _constrained(request["response_format"], "json_schema", "schema")
    return changed


def _constrained(holder: Any, part: str, field: str) -> Any:
    if not isinstance(holder, dict) or not isinstance(spec := holder.get(part), dict):
        return holder
    schema = spec.get(field) or {"type": "object", "properties": {}}
    return holder | {part: spec | {"strict": True, field: _closed(schema)}}


def _closed(schema: Any) -> Any:
    """Strict mode takes only objects that require every property and allow no others; optional becomes nullable."""
    if not isinstance(schema, dict):
        return schema
    closed = dict(schema)
    for key, value in schema.items():
        if key in _ONE_SCHEMA:
            closed[key] = _closed(value)
        elif key in _SCHEMA_LISTS and isinstance(value, list):
            closed[key] = [_closed(item) for item in value]
        elif key in _SCHEMA_MAPS and isinstance(value, dict):
            closed[key] = {name: _closed(item) for name, item in value.items()}
    if isinstance(properties := closed.get("properties"), dict):
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        closed["properties"] = {
            name: item if name in required else {"anyOf": [item, {"type": "null"}]} for name, item in properties.items()
        }
        closed |= {"required": list(properties), "additionalProperties": False}
    return closed
