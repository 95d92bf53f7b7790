"""Finds keys, tokens and passwords: by their own form, or by what stands around them."""

import string
from collections.abc import Iterator

from ingest.masking.credentials import commands, labelled, nearby, positional, tokens

# Maps each character of a word to "w", and any other to 0. Searching these bytes is much quicker than a pattern.
_WORD_BYTES = bytes(ord("w") if bytes([byte]).isalnum() or byte in b"_.-" else 0 for byte in range(256))
_BASE64 = f"{string.ascii_letters}{string.digits}+/".encode()
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_SHORTEST_BLOB = 500


def spans(text: str) -> Iterator[tuple[int, int]]:
    """The patterns are slow, so each is tried only where a quick test shows that it could match."""
    ascii_text = text.encode("ascii", "replace")
    # Images and reasoning signatures come as base64, in which any name or prefix is there by chance.
    if len(text) > _SHORTEST_BLOB and " " not in text and _is_blob(ascii_text):
        return
    words = ascii_text.translate(_WORD_BYTES) + b"\0"
    yield from tokens.spans(text, words)
    # In a lone word, such as an id, nothing stands around a value.
    if words.index(0) == len(text) and "." not in text:
        return
    yield from labelled.spans(text, ascii_text, words)
    if " -" in text or '"-' in text or "'-" in text:
        yield from commands.spans(text)
    # With no name to go by, only a value with a digit is taken for a secret.
    if b"0" in ascii_text.translate(_DIGITS_TO_ZERO):
        yield from positional.spans(text, ascii_text)
        yield from nearby.spans(text, ascii_text)


def _is_blob(text: bytes) -> bool:
    data = text.partition(b";base64,")[2] if text.startswith(b"data:") else text
    return bool(data) and not data.rstrip(b"=").translate(None, _BASE64)
