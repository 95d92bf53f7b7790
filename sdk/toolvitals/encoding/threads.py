"""A step in one of Anthropic's server-held threads lists no tools, so its record gets those of the step before."""

import json
import sys
from collections import OrderedDict
from typing import Any

from toolvitals.encoding.events import Body

MOST_REPLIES = 1_000
_CHANGES = ("tool_addition", "tool_removal")

# By the id of a reply, oldest first. As text, since `before_send` may edit a record. Equal lists share one text.
_tools: OrderedDict[str, str] = OrderedDict()


def carry_tools(request: Body, reply: Body | None) -> None:
    body = request.value
    if not isinstance(thread := body.get("thread"), dict):
        return
    if "tools" not in body and (held := _tools.get(str(thread.get("previous_message_id")))):
        body["tools"], request.source = json.loads(held), None
    # Once a message has changed the tools, the list is no longer the whole truth.
    if reply and body.get("tools") and not _changes_tools(body) and (reply_id := _id_of(reply.value)):
        _tools[reply_id] = sys.intern(json.dumps(body["tools"]))
        if len(_tools) > MOST_REPLIES:
            _tools.popitem(last=False)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _changes_tools(request: dict[str, Any]) -> bool:
    blocks = (block for message in _objects(request.get("messages")) for block in _objects(message.get("content")))
    return any(block.get("type") in _CHANGES for block in blocks)


def _id_of(reply: Any) -> str | None:
    """A stream has it in its first event."""
    messages = (message for first in _objects(reply)[:1] for message in _objects(first.get("message", first)))
    return next((str(message["id"]) for message in messages if "id" in message), None)
