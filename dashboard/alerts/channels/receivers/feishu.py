"""A custom bot in Feishu or Lark."""

import base64
import hmac
import time
from typing import Any

from django.utils.translation import gettext_lazy as _

from dashboard.alerts.channels import text
from dashboard.alerts.channels.base import Message, Receiver, SendResult, Settings
from dashboard.alerts.channels.forms import BotForm
from dashboard.alerts.channels.posting import encode, post

# The token, signature, address list and keyword. 9499 is not one: it means a bad body, and also too many requests.
_FINAL = (19001, 19021, 19022, 19024)


def signature(secret: str, seconds: int) -> str:
    return base64.b64encode(hmac.digest(f"{seconds}\n{secret}".encode(), b"", "sha256")).decode()


def send(settings: Settings, message: Message, message_id: str) -> SendResult:
    words = text.for_chat(message, 9000, settings.get("keyword", ""))
    payload: dict[str, Any] = {"msg_type": "text", "content": {"text": words}}
    if secret := settings.get("secret"):
        now = int(time.time())
        payload |= {"timestamp": str(now), "sign": signature(secret, now)}
    return post(settings["url"], encode(payload)).by_code("code", _FINAL, pause=5)


RECEIVER = Receiver("feishu", _("Feishu or Lark"), BotForm, send, seconds_apart=0.6)
