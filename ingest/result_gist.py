"""What a tool's result says, however a wire format or a framework spells it."""

import re

from xxhash import xxh3_64_hexdigest

from ingest.core.json_codec import decoded, encoded
from ingest.core.tool_results import WRAPPERS

# JSON comes with or without spaces, and a list may be sent as one block for each item.
_LAYOUT = b' \n"{}[],:'
_LONG = 2_000
_WRAPPER = re.compile(f"(?:error|{'|'.join(WRAPPERS)})*".encode())


def gist(text: str) -> str:
    """A hash of the result. A long one that is not JSON has no other spelling, and is quicker to leave as it is."""
    if len(text) > _LONG and not text.startswith(("{", "[")):
        return text
    if "\\u" in text and (value := decoded(text)) is not None:
        text = encoded(value).decode()
    bare = text.encode("utf-8", "surrogatepass").translate(None, _LAYOUT)
    return xxh3_64_hexdigest(_WRAPPER.sub(b"", bare, 1))
