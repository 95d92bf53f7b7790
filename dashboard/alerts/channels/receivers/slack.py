"""A Slack incoming webhook."""

import re
from html import escape

from dashboard.alerts.channels import text
from dashboard.alerts.channels.base import Message, Receiver, SendResult, Settings
from dashboard.alerts.channels.forms import UrlForm
from dashboard.alerts.channels.posting import encode, post

_SECTION = 3000
_GONE = ("channel_is_archived", "no_service")
_FINAL = ("invalid_payload", "invalid_blocks", "no_text", "invalid_token", "action_prohibited", "channel_not_found")


def _escaped(words: str) -> str:
    """Cut after escaping, and never inside an entity."""
    escaped = escape(words, quote=False)
    if len(escaped) <= _SECTION:
        return escaped
    return re.sub(r"&\w*$", "", escaped[: _SECTION - 1]) + "…"


def _section(kind: str, words: str) -> dict[str, object]:
    literal = {"verbatim": True} if kind == "mrkdwn" else {"emoji": False}
    return {"type": "section", "text": {"type": kind, "text": words, **literal}}


def send(settings: Settings, message: Message, message_id: str) -> SendResult:
    title = f"{message.tone('🔴', '🟠', '🟢')} {_escaped(text.cut(text.line(message.title), 500))}"
    facts = "\n".join(f"{label}: {words}" for label, words in text.facts(message))
    links = text.fitting((f"<{escape(url, quote=False)}|{label}>   " for label, url in message.links), _SECTION)
    blocks = [_section("plain_text", title), _section("plain_text", _escaped(facts)), _section("mrkdwn", links.strip())]
    reply = post(settings["url"], encode({"text": title, "mrkdwn": False, "blocks": blocks}))
    return reply.means("gone") if reply.body.strip() in _GONE else reply.by_status(final=reply.body.strip() in _FINAL)


RECEIVER = Receiver("slack", "Slack", UrlForm, send, seconds_apart=1)
