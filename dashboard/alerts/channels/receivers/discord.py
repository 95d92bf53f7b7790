"""A Discord webhook."""

import re

import httpx2

from dashboard.alerts.channels import text
from dashboard.alerts.channels.base import Message, Receiver, SendResult, Settings
from dashboard.alerts.channels.forms import UrlForm
from dashboard.alerts.channels.posting import encode, post, seconds

_MARKDOWN = re.compile(r"[\\*_~`|<>\[\]()#@]|:(?=//)")
_DESCRIPTION = 4096
_UNKNOWN_WEBHOOK = 10015


def _escaped(words: str, most: int) -> str:
    return text.cut(_MARKDOWN.sub(r"\\\g<0>", text.line(words)), most)


def send(settings: Settings, message: Message, message_id: str) -> SendResult:
    links = text.fitting((f" · [{label}]({url})" for label, url in message.links), _DESCRIPTION // 2)
    facts = "\n".join(f"**{label}:** {_escaped(words, 700)}" for label, words in message.facts)
    embed = {
        "title": _escaped(message.title, 256),
        "description": f"{text.cut(facts, _DESCRIPTION - len(links))}\n{links.removeprefix(' · ')}",
        "color": message.tone(0xBB2424, 0xE69F00, 0x17714A),
    }
    # Without `wait`, the answer is 204 even for a message that was not saved.
    address = httpx2.URL(settings["url"]).copy_set_param("wait", "true")
    reply = post(address, encode({"embeds": [embed], "allowed_mentions": {"parse": []}}))
    if reply.fields.get("code") == _UNKNOWN_WEBHOOK:
        return reply.means("gone")
    spent = reply.headers.get("X-RateLimit-Remaining") == "0"
    pause = seconds(reply.fields.get("retry_after") or (spent and reply.headers.get("X-RateLimit-Reset-After")))
    return reply.means(reply.by_status(final=reply.status in (400, 401) and "code" in reply.fields).outcome, pause)


RECEIVER = Receiver("discord", "Discord", UrlForm, send, seconds_apart=0.5)
