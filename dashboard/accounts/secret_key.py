"""Makes sure that every machine on one database has the same secret key. Logins and channel secrets depend on it."""

from django.utils.crypto import salted_hmac

from dashboard.accounts.models import SecretKeyMark
from dashboard.config.environment import SetupError


def _digest() -> str:
    return salted_hmac("toolvitals.secret_key", "", algorithm="sha256").hexdigest()


def check() -> None:
    if SecretKeyMark.objects.get_or_create(pk=1, defaults={"digest": _digest()})[0].digest != _digest():
        raise SetupError(
            "This database was set up with another secret key. Set TOOLVITALS_SECRET_KEY to that key (the file "
            "secret_key in the first data folder) or, if it is lost, run `toolvitals migrate --new-secret-key`."
        )


def adopt() -> None:
    SecretKeyMark(pk=1, digest=_digest()).save()
