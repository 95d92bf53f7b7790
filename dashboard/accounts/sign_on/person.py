"""What a provider's claims say about someone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_GOOGLE = "https://accounts.google.com"


class LoginRefused(Exception):
    """The login cannot go on. The message is for the person who tried."""


@dataclass(frozen=True)
class Person:
    subject: str
    # Only a label. It never finds an account.
    name: str
    # Of their e-mail address, if the provider has verified that.
    domain: str
    groups: frozenset[str]

    @classmethod
    def of(cls, claims: Mapping[str, Any], issuer: str, groups_claim: str) -> "Person":
        verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
        email = str(claims.get("email") or "") if verified else ""
        domain = email.rpartition("@")[2].lower() if "@" in email else ""
        # A private Google account can have a verified address at any company, and keeps it after they leave.
        if issuer == _GOOGLE and not claims.get("hd"):
            domain = ""
        groups = find(claims, groups_claim)
        names = frozenset(name for name in (groups if isinstance(groups, list) else [groups]) if isinstance(name, str))
        label = email or claims.get("preferred_username") or claims.get("name") or claims["sub"]
        return cls(str(claims["sub"]), str(label), domain, names)


def find(claims: Mapping[str, Any], name: str) -> Any:
    """The claim of this name, or else the one at this dotted path, such as realm_access.roles."""
    first, _, rest = name.partition(".")
    if name not in claims and isinstance(claims.get(first), dict):
        return find(claims[first], rest)
    return claims.get(name)
