"""Encrypts a channel's address and secrets, with a key derived from the secret key."""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _


class CannotDecrypt(Exception):
    def __init__(self) -> None:
        super().__init__(
            _(
                "The secret key has changed since this channel was saved, so its settings cannot be read. "
                "Restore TOOLVITALS_SECRET_KEY or the data folder's secret_key file, or enter the settings again."
            )
        )


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("toolvitals.channels", "", algorithm="sha256").digest()))


def seal(values: dict[str, str]) -> str:
    return _cipher().encrypt(json.dumps(values).encode()).decode()


def unseal(sealed: str) -> dict[str, str]:
    try:
        return json.loads(_cipher().decrypt(sealed))
    except InvalidToken:
        raise CannotDecrypt from None
