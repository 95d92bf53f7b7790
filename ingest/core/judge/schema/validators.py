"""Compiled schemas, cached, with a bound on the work that one value can cause."""

from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError

from ...cache import Cache
from ...exchange import Tool, Toolset
from ...json_codec import decoded_size, encoded
from ..budget import WorkBudget
from ..snippets import MESSAGE_LENGTH, render, shorten
from .allowance import TooCostly, allowance
from .normalise import METER, PATTERN, Normalised, UnusableSchema
from .patterns import SchemaPattern

MAX_VALUE_DEPTH = 64
MAX_ERRORS = 1_000
# These limit the schema's weight times the value's parts. Past the first, the value is not checked.
_CHECKING_COST = 20_000_000
# Past any of these, only a value's first error is taken.
_LISTING_COST = 300_000
_LISTED_PARTS = 5_000
_COPIED_CHARACTERS = 20_000_000
_KEY_STEPS = 50_000_000
_KEY_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=20_000, size_limit=2**23, dfa_size_limit=2**16)
# Never cached, as the next batch has a budget of its own.
_OUT_OF_TIME = "the schemas in this batch take too long to compile"

# Validators by a schema's text and by a toolset's digest and tool, and compiled union branches by validator and node.
_cache: Cache[Any, Any] = Cache(64 * 2**20)


class _Meter:
    """A keyword that fails once the allowance is spent, which stops references from being followed."""

    def __init__(self, *_: Any) -> None:
        pass

    def validate(self, instance: Any) -> None:
        allowance.references -= 1
        if allowance.references < 0:
            allowance.problem = "its references multiply too fast on this value"
            raise ValueError


class _PatternKeyword:
    """Stands in for `pattern`. Its error's message is the pattern."""

    def __init__(self, parent: Any, source: str, path: Any, *, patterns: dict[str, SchemaPattern]) -> None:
        self._pattern = patterns[source]

    def validate(self, instance: Any) -> None:
        try:
            if type(instance) is str and not allowance.problem and not allowance.spend(self._pattern.matches, instance):
                raise ValueError(self._pattern.source)
        except TooCostly as error:
            allowance.problem = str(error)


class Validator:
    def __init__(self, schema: Any, size: int) -> None:
        self.schema = Normalised(schema, size)
        self._root = allowance.spend(self._compile, self.schema.root)
        self.is_typed = type(schema) is dict and schema.get("type") is not None

    def _compile(self, node: Any) -> Any:
        keywords: dict[str, Any] = {METER: _Meter, PATTERN: partial(_PatternKeyword, patterns=self.schema.patterns)}
        return jsonschema_rs.Draft202012Validator(
            self.schema.document(node),
            validate_formats=False,
            offline=True,
            pattern_options=_KEY_PATTERNS,
            keywords=keywords,
            mask="",
        )

    def _compiled(self, node: Any) -> Any:
        if node is self.schema.root:
            return self._root
        key = self, id(node)
        return _cache.get(key) or _cache.keep(key, self._compile(node), self.schema.size)

    def accepts(self, value: Any, size: int) -> bool:
        """`size` is the length of the value as JSON. Raises TooCostly."""
        schema = self.schema
        if size > 2 * MAX_VALUE_DEPTH and schema.has_references and _is_too_deep(value):
            raise TooCostly(f"the value is nested over {MAX_VALUE_DEPTH} levels deep")
        if schema.key_steps * size > _KEY_STEPS or (
            schema.weight * size > _CHECKING_COST and schema.weight * _parts(value) > _CHECKING_COST
        ):
            raise TooCostly("the value is too large for a schema of this size")
        metered = schema.has_references or schema.patterns
        if metered:
            allowance.renew(size)
        try:
            valid: bool = self._root.is_valid(value)
        except ValueError as error:
            raise TooCostly("the value cannot be passed to the validator") from error
        if metered and allowance.problem:
            raise TooCostly(allowance.problem)
        return valid

    def errors(self, node: Any, value: Any, size: int) -> list[ValidationError]:
        """The errors under the root or a union's branch, or none if they cannot be listed within the allowance."""
        try:
            if node is self.schema.root:
                found = self._list(node, value, size)
            else:
                found = allowance.spend(self._list, node, value, size)
        except TooCostly as error:
            allowance.problem = str(error)
        return [] if allowance.problem else found

    def _list(self, node: Any, value: Any, size: int) -> list[ValidationError]:
        before = allowance.references
        found = []
        try:
            compiled = self._compiled(node)
            compiled.validate(value)
        except ValidationError as first:
            found = [first]
            if self._can_list(value, size, before - allowance.references):
                with suppress(ValueError):
                    found = list(islice(compiled.iter_errors(value), MAX_ERRORS))
        except ValueError:  # The part at fault is nested too deeply to be copied into an error.
            pass
        return found

    def _can_list(self, value: Any, size: int, references: int) -> bool:
        """The validator builds every error at once, each with a copy of its rule and of its part of the value."""
        if (self.schema.weight + references) * size * (1 + size // 100) <= _LISTING_COST:
            return True
        weight, parts = self.schema.weight + references, _parts(value)
        return weight * size <= _COPIED_CHARACTERS and weight * parts <= _LISTING_COST and parts <= _LISTED_PARTS


def _parts(value: Any, path_length: int = 0) -> int:
    """How many values this one holds. A long string counts as several, and so does a value under long keys."""
    own = 1 + path_length // 100 + (len(value) // 1_000 if type(value) is str else 0)
    if type(value) is dict:
        return own + sum(_parts(part, path_length + len(key)) for key, part in value.items())
    return own + sum(_parts(part, path_length) for part in value) if type(value) is list else own


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_VALUE_DEPTH):
        parts = (part for item in level for part in (item.values() if type(item) is dict else item))
        level = [part for part in parts if type(part) in (dict, list)] if type(value) in (dict, list) else []
        if not level:
            return False
    return True


def for_tool(toolset: Toolset, tool: Tool) -> Validator | str:
    """The validator, or why there can be none."""
    key = toolset.digest, tool.name
    if known := _cache.get(key):
        return known
    if (found := for_schema(tool.schema)) is not _OUT_OF_TIME:
        # The validator's bytes are counted under its text, and the cache forgets both keys at once.
        _cache.keep(key, found, 4 * (len(tool.name) + MESSAGE_LENGTH))
    return found


def for_schema(schema: Any) -> Validator | str:
    try:
        text = encoded(schema)
    except RecursionError:
        return "it is nested too deeply"
    if (found := _cache.get(text)) is None:
        allowance.renew(len(text))
        try:
            found = _compile(schema, len(text) + decoded_size(text))
        except TooCostly:
            return _OUT_OF_TIME
        _cache.keep(text, found, found.schema.size if isinstance(found, Validator) else None)
    return found


def schema_problem(schema: Any) -> str | None:
    """Why arguments cannot be checked against this schema, or None if they can or there is no schema."""
    allowance.budget = WorkBudget()
    found = None if schema is None else for_schema(schema)
    return found if isinstance(found, str) else None


def _compile(schema: Any, size: int) -> Validator | str:
    try:
        return Validator(schema, size)
    except UnusableSchema as error:
        return str(error)
    except ValidationError as error:
        keyword = next((step for step in reversed(error.instance_path) if isinstance(step, str)), "a keyword")
        return f"{render(error.instance)} is not a valid value for {shorten(keyword)}"
    except (ValueError, RecursionError) as error:
        return shorten(str(error).partition("\n")[0], MESSAGE_LENGTH) or "it does not compile"
