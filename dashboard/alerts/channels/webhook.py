"""A signed POST in the form of Standard Webhooks."""

import base64
import hmac
import secrets
import time

from dashboard.alerts.channels.base import Answer, Message, Receiver, Settings
from dashboard.alerts.channels.posting import URL, encode, post


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    key, signed = base64.b64decode(secret.removeprefix("whsec_")), f"{message_id}.{timestamp}.".encode() + body
    return f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def send(settings: Settings, message: Message, message_id: str) -> Answer:
    body = encode({"type": f"alert.{message.event}", "timestamp": message.at.isoformat(), "data": message.data})
    now = int(time.time())
    signed = signature(settings["secret"], message_id, now, body)
    headers = {"webhook-id": message_id, "webhook-timestamp": str(now), "webhook-signature": signed}
    reply = post(settings["url"], body, headers)
    # A receiver that is being deployed can give any error, so only 410 is final.
    return reply.means("delivered" if 200 <= reply.status < 300 else "gone" if reply.status == 410 else "retry")


RECEIVER = Receiver("Webhook", (URL,), send, for_people=False)
