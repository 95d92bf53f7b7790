"""Talks to the provider, through Authlib. It is imported by the first login that needs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.utils.translation import gettext as _
from joserfc.errors import JoseError
from requests import RequestException

from dashboard.accounts.sign_on.person import LoginRefused, Person, find
from dashboard.config.sign_on import SignOn
from ingest.overload.pool import release_connection

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10


@cache
def _client(config: SignOn) -> Any:
    """It keeps the provider's metadata and keys, and fetches the keys again when they rotate."""
    return OAuth().register(
        "provider",
        client_id=config.client_id,
        client_secret=config.client_secret or None,
        server_metadata_url=f"{config.issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": config.scopes, "code_challenge_method": "S256", "default_timeout": _TIMEOUT_SECONDS},
    )


@contextmanager
def _calling() -> Iterator[None]:
    release_connection()
    try:
        yield
    except (RequestException, AuthlibBaseError, JoseError, ValueError, RuntimeError) as error:
        logger.warning("Single sign-on failed: %r", error)
        if isinstance(error, RequestException):
            raise LoginRefused(_("The provider did not answer properly. The server's log has the reason.")) from error
        raise LoginRefused(_("The provider's answer was not accepted. The server's log has the reason.")) from error


def begin(config: SignOn, redirect_uri: str) -> dict[str, str]:
    """The `url` to send the browser to, with the `state`, `nonce` and `code_verifier` of this login."""
    with _calling():
        return _client(config).create_authorization_url(redirect_uri)


def identify(config: SignOn, redirect_uri: str, code: str, *, nonce: str, code_verifier: str) -> Person:
    client = _client(config)
    with _calling():
        token = client.fetch_access_token(redirect_uri, code=code, code_verifier=code_verifier)
        claims = token["userinfo"] = client.parse_id_token(token, nonce)
        if not claims or not claims["sub"]:
            raise ValueError("The provider sent no ID token.")
        needed = {"email_verified" if one.source == "domain" else config.groups_claim for one in config.mappings}
        if any(find(claims, name) is None for name in {"email", *needed}) and _has_userinfo(client):
            more = client.userinfo(token=token)
            # An address and whether it is verified must come from the same answer.
            address = more if "email" in more and "email_verified" in more else claims
            claims = {**more, **claims, **{name: address.get(name) for name in ("email", "email_verified")}}
    return Person.of(claims, config.issuer, config.groups_claim)


def _has_userinfo(client: Any) -> bool:
    return "userinfo_endpoint" in client.load_server_metadata()
