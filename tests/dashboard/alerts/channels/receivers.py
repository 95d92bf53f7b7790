"""Stand-ins for the real services. Each asserts its service's documented rules, and gives the text that people see."""

import base64
import hmac
import re
import time

from standardwebhooks import Webhook

SECRET = "SECshared-secret"
ROUTING_KEY = "r" * 32


def _sha(key, message):
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


def webhook(request, secret):
    assert "." not in request.headers["webhook-id"]
    assert len(request.body) < 20_000
    return Webhook(secret).verify(request.body, request.headers)["data"]["summary"]


def pagerduty(request, _):
    event = request.json
    assert event["routing_key"] == ROUTING_KEY and len(event["dedup_key"]) <= 255 and len(request.body) < 512_000
    assert event["event_action"] == "trigger" and all({"href", "text"} == link.keys() for link in event["links"])
    payload = event["payload"]
    assert payload["source"] and payload["severity"] in ("critical", "error", "warning", "info")
    assert len(payload["summary"]) <= 1024
    return payload["summary"]


def slack(request, _):
    body = request.json
    assert len(body["blocks"]) <= 50
    for part in ({"type": "fallback", "text": body["text"]}, *(block["text"] for block in body["blocks"])):
        assert 0 < len(part["text"]) <= 3000
        without_links = re.sub(r"<https?://[^<>|]+\|[\w ]+>", "", part["text"])
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", without_links)
        assert part["type"] != "mrkdwn" or (part["verbatim"] and not without_links.strip())
    return body["text"]


def feishu(request, _):
    body = request.json
    assert len(request.body) <= 20_000 and body["msg_type"] == "text"
    assert isinstance(body["timestamp"], str) and abs(int(body["timestamp"]) - time.time()) < 3600
    assert body["sign"] == _sha(f"{body['timestamp']}\n{SECRET}", "")
    assert "<at" not in body["content"]["text"] and "告警" in body["content"]["text"]
    return body["content"]["text"]


def dingtalk(request, _):
    body, query = request.json, request.query
    assert len(request.body) <= 20_000 and body["msgtype"] == "text" and body["msgUuid"] and "at" not in body
    assert abs(int(query["timestamp"]) / 1000 - time.time()) < 3600
    assert query["sign"] == _sha(SECRET, f"{query['timestamp']}\n{SECRET}")
    assert "告警" in body["text"]["content"]
    return body["text"]["content"]


def wecom(request, _):
    words = request.json["text"]["content"]
    assert request.json["msgtype"] == "text" and len(words.encode()) <= 2048 and "<@" not in words
    return words


def teams(request, _):
    [attachment] = request.json["attachments"]
    assert len(request.body) <= 28_000 and "authorization" not in request.headers and request.json["type"] == "message"
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert card["type"] == "AdaptiveCard" and {block["type"] for block in card["body"]} == {"RichTextBlock"}
    return card["body"][0]["inlines"][0]["text"]


def discord(request, _):
    [embed] = request.json["embeds"]
    assert request.query["wait"] == "true" and request.json["allowed_mentions"] == {"parse": []}
    assert len(embed["title"]) <= 256 and len(embed["description"]) <= 4096
    assert "[click](" not in embed["title"] + embed["description"]
    return embed["title"]


# With the reply that each gives on success.
SERVICES = {
    "webhook": (webhook, (204, "")),
    "pagerduty": (pagerduty, (202, {"status": "success"})),
    "slack": (slack, (200, "ok")),
    "feishu": (feishu, (200, {"code": 0, "msg": "success"})),
    "dingtalk": (dingtalk, (200, {"errcode": 0, "errmsg": "ok"})),
    "wecom": (wecom, (200, {"errcode": 0, "errmsg": "ok"})),
    "teams": (teams, (202, "")),
    "discord": (discord, (200, {"id": "1"})),
}
