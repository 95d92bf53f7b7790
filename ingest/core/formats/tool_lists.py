"""An app sends the same tools with every request, and they are often most of it, so each list is decoded only once.

Requests that repeat a list then share it, and nothing may change it.
"""

from typing import Any

import msgspec

from ..cache import Cache
from ..json_codec import decode_strict, decoded_size, encoded
from ..record import Json

Undecoded = dict[str, msgspec.Raw]

# Bedrock has its list inside `toolConfig`.
_FIELDS = frozenset({"tools", "functions", "toolConfig"})
_LONGEST_SHARED = 2**18
# Each field by its text, and each list's text by its id. An entry holds its list, so no other object can get that id.
_cache: Cache[bytes | int, Any] = Cache(64 * 2**20)


def request_from(fields: Undecoded) -> Json:
    """Raises what msgspec raises for a text that it cannot decode."""
    return {name: _shared(bytes(raw)) if name in _FIELDS else decode_strict(raw) for name, raw in fields.items()}


def text_of(definitions: Any) -> bytes:
    known = _cache.get(id(definitions))
    return known[0] if known else encoded(definitions)


def _shared(text: bytes) -> Any:
    if (field := _cache.get(text)) is None:
        field = decode_strict(text)
        definitions = field.get("tools") if type(field) is dict else field
        if type(definitions) is list and len(text) <= _LONGEST_SHARED:
            _cache.keep(text, field, len(text) + decoded_size(text))
            _cache.keep(id(definitions), (encoded(definitions), definitions), len(text))
    return field
