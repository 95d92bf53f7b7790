"""A message as plain text that fits a receiver's limits."""

from collections.abc import Iterable

from dashboard.alerts.channels.base import Message

_LONGEST_FACT = 600
# Chat apps read `<at>`, `<@id>` and `@all` as mentions even in plain text.
_LOOK_ALIKES = str.maketrans("<>@", "‹›＠")


def line(text: str) -> str:
    """Without the line breaks and control characters with which a name could pose as another line."""
    return "".join(character if character.isprintable() else " " for character in text)


def cut(text: str, most_bytes: int) -> str:
    """A limit in bytes of UTF-8 also meets the same limit in characters."""
    data = text.encode()
    return text if len(data) <= most_bytes else data[: max(most_bytes - 3, 0)].decode(errors="ignore") + "…"


def facts(message: Message) -> list[tuple[str, str]]:
    return [(label, cut(line(text), _LONGEST_FACT)) for label, text in message.facts]


def words(message: Message) -> str:
    return "\n".join([line(message.title), *(f"{label}: {text}" for label, text in facts(message))])


def addresses(message: Message) -> list[str]:
    return [f"{label}: {url}" for label, url in message.links]


def fitting(links: Iterable[str], most_bytes: int) -> str:
    """The links joined. Each is kept whole or left out."""
    joined = ""
    for link in links:
        if len((joined + link).encode()) <= most_bytes:
            joined += link
    return joined


def for_chat(message: Message, most_bytes: int, keyword: str = "") -> str:
    """Starts with our name, which can serve as a bot's keyword."""
    links = fitting((f"\n{address}" for address in addresses(message)), most_bytes // 2)
    head = f"[{f'Toolvitals {keyword}'.strip()}] "
    return cut(head + words(message).translate(_LOOK_ALIKES), most_bytes - len(links.encode())) + links
