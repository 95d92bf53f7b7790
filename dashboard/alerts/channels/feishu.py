"""A custom bot in Feishu or Lark."""

import base64
import hmac
import time
from typing import Any

from dashboard.alerts.channels import text
from dashboard.alerts.channels.base import BOT_KEYWORD, BOT_SECRET, Answer, Message, Receiver, Settings
from dashboard.alerts.channels.posting import URL, encode, post

_THROTTLED = 11232


def signature(secret: str, seconds: int) -> str:
    return base64.b64encode(hmac.digest(f"{seconds}\n{secret}".encode(), b"", "sha256")).decode()


def send(settings: Settings, message: Message, message_id: str) -> Answer:
    words = text.for_chat(message, 9000, settings.get("keyword", ""))
    payload: dict[str, Any] = {"msg_type": "text", "content": {"text": words}}
    if secret := settings.get("secret"):
        now = int(time.time())
        payload |= {"timestamp": str(now), "sign": signature(secret, now)}
    return post(settings["url"], encode(payload)).by_code("code", {_THROTTLED}, pause=5)


RECEIVER = Receiver("Feishu or Lark", (URL, BOT_SECRET, BOT_KEYWORD), send, seconds_apart=0.6)
