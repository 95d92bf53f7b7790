"""A group bot in WeCom."""

from dashboard.alerts.channels import text
from dashboard.alerts.channels.base import Answer, Message, Receiver, Settings
from dashboard.alerts.channels.posting import URL, encode, post

_BUSY, _THROTTLED = -1, 45009


def send(settings: Settings, message: Message, message_id: str) -> Answer:
    payload = {"msgtype": "text", "text": {"content": text.for_chat(message, 2048)}}
    return post(settings["url"], encode(payload)).by_code("errcode", {_BUSY, _THROTTLED}, pause=60)


RECEIVER = Receiver("WeCom", (URL,), send, seconds_apart=3.2)
