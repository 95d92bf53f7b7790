"""The link that creates the first account. It works only while there is none."""

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.crypto import constant_time_compare, salted_hmac


def _token() -> str:
    return salted_hmac("toolvitals.first_run", "", algorithm="sha256").hexdigest()[:32]


def is_pending() -> bool:
    return not User.objects.exists()


def setup_link() -> str | None:
    return f"{settings.PUBLIC_URL}/setup/{_token()}" if is_pending() else None


def accepts(token: str) -> bool:
    return constant_time_compare(token, _token()) and is_pending()


def greeting() -> str:
    running, link = f"Toolvitals is running at {settings.PUBLIC_URL}", setup_link()
    return f"{running}\n\nOpen this link once, to create the admin account:\n\n    {link}\n" if link else running
