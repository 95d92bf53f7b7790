"""An app sends the same tools with every request, and they are often most of it, so each list is decoded only once.

Requests that repeat a list then share it, and nothing may change it.
"""

from secrets import randbits
from typing import Any

import msgspec
from xxhash import xxh3_128_digest

from ..cache import Cache
from ..json_codec import decode_strict, decoded_size, encoded
from ..record import Json

Undecoded = dict[str, msgspec.Raw]

# Bedrock has its list inside `toolConfig`.
_FIELDS = frozenset({"tools", "functions", "toolConfig"})
_LONGEST_SHARED = 2**18
# Projects share the cache, so none may know which texts hash alike.
_SEED = randbits(64)
# Each field by its hash, and each list's text by its id. An entry holds its list, so no other object can get that id.
_cache: Cache[bytes | int, Any] = Cache(64 * 2**20)


def request_from(fields: Undecoded) -> Json:
    """Raises what msgspec raises for a text that it cannot decode."""
    return {name: _shared(raw) if name in _FIELDS else decode_strict(raw) for name, raw in fields.items()}


def text_of(definitions: Any) -> bytes:
    known = _cache.get(id(definitions))
    return known[0] if known else encoded(definitions)


def _shared(raw: msgspec.Raw) -> Any:
    key = xxh3_128_digest(raw, _SEED)
    if (field := _cache.get(key)) is None:
        field = decode_strict(raw)
        definitions = field.get("tools") if type(field) is dict else field
        if type(definitions) is list and len(raw) <= _LONGEST_SHARED:
            _cache.keep(key, field, decoded_size(bytes(raw)))
            _cache.keep(id(definitions), (encoded(definitions), definitions), len(raw))
    return field
