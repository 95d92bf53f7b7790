"""Rewrites a schema, of any draft or dialect, as one that is safe to run.

References become entries of one `$defs`, nested ones are metered, patterns go to our own keyword, and a failing
union gives one error, not a tree.
"""

from functools import cache
from typing import Any
from urllib.parse import unquote

from ...json_codec import decoded_size, encoded
from ...record import Json
from ..snippets import render
from . import patterns

METER = "x-meter"
PATTERN = "x-pattern"
UNION = "x-union"

MAX_DEPTH = 64
# The memory that one compiled schema may take. It is enough for about 10,000 parts.
MAX_BYTES = 30 * 2**20
MAX_DEFINITIONS = 1_000
# How many schemas may wrap one another, through references and combinators, around a single value.
MAX_WRAPPING = 32
# How many references may be followed for a single value, counting each way of reaching them.
MAX_FAN_OUT = 500
# Beside a combinator, each `unevaluated…` keyword can double the validator's work, and no meter reaches it.
MAX_UNEVALUATED = 6

# What the validator takes for each part of a schema, and for listed values as a multiple of their decoded size.
_BYTES_PER_PART = 2_000
_COPIES_OF_VALUES = 6
_PATTERN_WEIGHT = 10

_ASSERTIONS = frozenset(
    {
        *("type", "enum", "required", "multipleOf", "uniqueItems", "dependentRequired"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
        *("minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"),
    }
)
_ON_A_PART = ("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties")
_ON_THE_SAME_VALUE = ("not", "if", "then", "else")


class UnusableSchema(ValueError):
    """Says why, in words that follow "The schema cannot be used:"."""


class Normalised:
    def __init__(self, schema: Any, size: int) -> None:
        """`size` is the memory that the schema itself takes. It grows into an estimate for the compiled schema."""
        self.size = size
        self.patterns: dict[str, patterns.SchemaPattern] = {}
        # The work that `patternProperties` may take for each character of a key.
        self.key_steps = 0
        # The length of the property names above the current part. The validator copies them into each keyword.
        self._path_length = 0
        # A measure of how many errors one value can cause, and of how large they are.
        self.weight = 0
        self.definitions: dict[str, Any] = {}
        # The keyword and branches of each union, which errors refer to by position.
        self.unions: list[tuple[str, list[Any]]] = []
        self._source = schema
        self.has_references = False
        self._targets: list[Any] = [schema]
        self._numbers = {id(schema): 0}
        self._anchors: dict[str, Any] | None = None
        self._unevaluated = 0
        # For each definition, those that it applies to the same value, and under how many wrappers.
        self._wraps: list[list[tuple[int, int]]] = []
        for number, target in enumerate(self._targets):  # The list grows as references are met.
            self._wraps.append([])
            self.definitions[str(number)] = self._node(target, 0, 0)
        self._check_wrapping()
        self.root = self.definitions["0"]

    def document(self, node: Any) -> Json:
        """A self-contained schema for the root or any branch."""
        return {"allOf": [node], "$defs": self.definitions} if self.has_references else {"allOf": [node]}

    def _node(self, schema: Any, depth: int, wrapping: int | None) -> Any:
        """`wrapping` counts the schemas around this one in its definition, and is None once a part is entered."""
        if depth > MAX_DEPTH:
            raise UnusableSchema(f"it is over {MAX_DEPTH} levels deep")
        self._grow(_BYTES_PER_PART + 2 * self._path_length * (1 + (len(schema) if type(schema) is dict else 0)))
        self.weight += 1 + self._path_length // 100
        if type(schema) is bool:
            return schema
        if type(schema) is not dict:
            raise UnusableSchema(f"{render(schema)} stands where a schema should")
        schema = _modern(schema)
        inside = None if wrapping is None else wrapping + 1
        node: Json = {}
        also: list[Any] = []
        for key, value in schema.items():
            if key == "const" or (key in _ASSERTIONS and value is not None):
                node[key] = _lower_case(value) if key == "type" else value
                if type(value) in (list, dict, str) and key != "type":
                    size = decoded_size(encoded(value))
                    self._grow(_COPIES_OF_VALUES * size)
                    self.weight += size // 100
            elif value is None:
                continue
            elif key == "pattern":
                node[PATTERN] = self._pattern(value)
            elif key in ("properties", "patternProperties", "dependentSchemas"):
                node[key] = self._named_nodes(key, value, depth, inside if key == "dependentSchemas" else None)
            elif key in _ON_A_PART or key in _ON_THE_SAME_VALUE:
                node[key] = self._node(value, depth + 1, None if key in _ON_A_PART else inside)
            elif key == "prefixItems":
                node[key] = self._nodes(key, value, depth, None)
            elif key == "allOf":
                also += self._nodes(key, value, depth, inside)
            elif key in ("anyOf", "oneOf"):
                also.append(self._union(key, self._nodes(key, value, depth, inside)))
            elif key == "$ref":
                also.append(self._reference(value, inside))
        self._simplify_unevaluated(node, combined=bool(also) or "if" in node or "dependentSchemas" in node)
        if node.get("additionalProperties") is False:
            node.setdefault("properties", {})  # Without it, the validator does not name the unexpected keys.
        if also:
            node["allOf"] = also
        return self._union("anyOf", [node, {"type": "null"}]) if schema.get("nullable") is True else node

    def _grow(self, size: int) -> None:
        self.size += size
        if self.size > MAX_BYTES:
            raise UnusableSchema(f"it would take over {MAX_BYTES >> 20} MB to compile")

    def _pattern(self, source: Any) -> str:
        pattern = patterns.compiled(source)
        self._grow(2 * len(source) + (0 if source in self.patterns else pattern.size))
        self.patterns[source] = pattern
        self.weight += _PATTERN_WEIGHT
        return source

    def _named_nodes(self, key: str, schemas: Any, depth: int, wrapping: int | None) -> Json:
        if type(schemas) is not dict and schemas != []:  # PHP writes an empty object as [].
            raise UnusableSchema(f"{key} is not an object")
        nodes = {}
        for name, schema in dict(schemas).items():
            if key == "patternProperties":
                self._grow(patterns.size_in_validator(name))
                self.key_steps += patterns.steps_in_validator(name)
            self._path_length += len(name)
            nodes[name] = self._node(schema, depth + 1, wrapping)
            self._path_length -= len(name)
        return nodes

    def _simplify_unevaluated(self, node: Json, *, combined: bool) -> None:
        for key, plain in (("unevaluatedProperties", "additionalProperties"), ("unevaluatedItems", "items")):
            if key in node and not combined and "contains" not in node:
                node.setdefault(plain, node.pop(key))
            self._unevaluated += key in node
        if self._unevaluated > MAX_UNEVALUATED:
            raise UnusableSchema(f"it has over {MAX_UNEVALUATED} unevaluated keywords beside combinators")

    def _nodes(self, key: str, schemas: Any, depth: int, wrapping: int | None) -> list[Any]:
        if type(schemas) is not list or not schemas:
            raise UnusableSchema(f"{key} is not a list of schemas")
        return [self._node(schema, depth + 1, wrapping) for schema in schemas]

    def _union(self, key: str, branches: list[Any]) -> Json:
        self.unions.append((key, branches))
        return {"if": {key: branches}, "else": {"const": {UNION: len(self.unions) - 1}}}

    def _reference(self, reference: Any, wrapping: int | None) -> Json:
        target = self._resolve(reference)
        number = self._numbers.setdefault(id(target), len(self._targets))
        if number == len(self._targets):
            self._targets.append(target)
            if number > MAX_DEFINITIONS:
                raise UnusableSchema(f"it refers to over {MAX_DEFINITIONS:,} definitions")
        if wrapping is not None:
            self._wraps[-1].append((number, wrapping))
        self.has_references = True
        link = {"$ref": f"#/$defs/{number}"}
        # Only references that lead to references can multiply the work.
        return {"if": {METER: True}, "then": link} if number == 0 or len(self._wraps) > 1 else link

    def _resolve(self, reference: Any) -> Any:
        if type(reference) is not str:
            raise UnusableSchema("$ref is not a string")
        base, _, pointer = reference.partition("#")
        if self._anchors is None and (base or pointer[:1] not in ("", "/")):
            self._anchors = _anchors(self._source)
        target = (self._anchors or {}).get(base) if base else self._source
        if pointer[:1] not in ("", "/"):
            target, pointer = (self._anchors or {}).get(f"#{pointer}"), ""
        for step in unquote(pointer).split("/")[1:]:
            if type(target) is list:
                target = {str(index): part for index, part in enumerate(target)}
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if type(target) is dict else None
        if target is None:
            raise UnusableSchema(f"the reference {render(reference)} points to nothing within it")
        return target

    def _check_wrapping(self) -> None:
        @cache
        def fan_out(number: int, allowed: int) -> int:
            if allowed < 0:
                raise UnusableSchema(f"its references go round in a circle, or over {MAX_WRAPPING} deep")
            return sum(1 + fan_out(inner, allowed - wrapping) for inner, wrapping in self._wraps[number])

        for number, wraps in enumerate(self._wraps):
            if wraps and fan_out(number, MAX_WRAPPING) > MAX_FAN_OUT:
                raise UnusableSchema(f"its references apply over {MAX_FAN_OUT} definitions to one value")


def _lower_case(types: Any) -> Any:
    if type(types) is list:
        return list(dict.fromkeys(name.lower() for name in types)) if all(type(n) is str for n in types) else types
    return types.lower() if type(types) is str else types


def _modern(schema: Json) -> Json:
    """Restates the keywords whose form changed after drafts 4 and 7."""
    if type(schema.get("items")) is list:
        schema = schema | {"prefixItems": schema["items"] or None, "items": schema.get("additionalItems")}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if type(schema.get(exclusive)) is bool:
            schema = schema | {exclusive: schema.get(bound) if schema[exclusive] else None}
    if type(dependencies := schema.get("dependencies")) is dict:
        names = {key: value for key, value in dependencies.items() if type(value) is list}
        others = {key: value for key, value in dependencies.items() if key not in names}
        schema = schema | {"dependentRequired": names, "dependentSchemas": others}
    return schema


def _anchors(schema: Any) -> dict[str, Any]:
    found, pending = {}, [schema]
    while pending:
        part = pending.pop()
        if type(part) is list:
            pending += part
        elif type(part) is dict:
            pending += part.values()
            for key, prefix in (("$id", ""), ("$anchor", "#")):
                if type(part.get(key)) is str:
                    found[prefix + part[key]] = part
    return found
