"""Sends one message through its channel's receiver, and turns any error into an answer."""

import logging
import re
from http.client import HTTPException

from django.utils.translation import gettext as _

from dashboard.alerts.channels import encryption, network, text
from dashboard.alerts.channels.base import Message, Receiver, SendResult, Settings
from dashboard.alerts.channels.receivers import RECEIVERS
from dashboard.alerts.models import Channel

logger = logging.getLogger(__name__)

_LONGEST_ANSWER = 300


def _without_secrets(said: str, receiver: Receiver, settings: Settings) -> str:
    """An error page often quotes the address that was requested."""
    public = {name for name, field in receiver.form.base_fields.items() if not getattr(field, "secret", False)}
    whole = [value for name, value in settings.items() if value and name not in public]
    parts = [part for value in whole for part in re.findall(r"[\w.~%+-]{6,}", value)]
    for secret in sorted({*whole, *parts}, key=len, reverse=True):
        said = said.replace(secret, "…")
    return text.cut(text.line(said), _LONGEST_ANSWER)


def send(channel: Channel, message: Message, message_id: str) -> SendResult:
    """Never raises. What a restart or a change of settings could fix is tried again."""
    settings: Settings = {}
    try:
        settings = encryption.unseal(channel.sealed)
        answer = RECEIVERS[channel.kind].send(settings, message, message_id)
    except (encryption.CannotDecrypt, network.ForbiddenAddress) as error:
        return SendResult("retry", str(error))
    except TimeoutError:
        answer = SendResult("retry", _("No answer in time."))
    except (OSError, HTTPException) as error:
        answer = SendResult("retry", _("The connection failed: %s") % (getattr(error, "strerror", None) or error))
    except Exception as error:
        # Its text might hold the address.
        logger.error("Channel %s could not send: %s", channel.pk, type(error).__name__)
        answer = SendResult("retry", _("Could not send: %s.") % type(error).__name__)
    return answer._replace(text=_without_secrets(answer.text, RECEIVERS[channel.kind], settings))
