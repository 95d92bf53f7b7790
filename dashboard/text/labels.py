"""What pages call the dimensions, facets and states that addresses and the API know by other names."""

from django.utils.translation import gettext_lazy as _

_TITLES = {
    "provider": _("Provider"),
    "model": _("Model"),
    "version": _("Model version"),
    "environment": _("Environment"),
    "release": _("Release"),
    "region": _("Region"),
    "context length": _("Context length"),
    "turns": _("Turns"),
    "tools offered": _("Tools offered"),
    "strict mode": _("Strict mode"),
    "streaming": _("Streaming"),
    "temperature": _("Temperature"),
    "fingerprint": _("Fingerprint"),
    "hour of day": _("Hour of day"),
    "try": _("Try"),
    "past try": _("Past try"),
    "after": _("After"),
    "spend on": _("Spend on"),
    "tool": _("Tool"),
    "group": _("Group"),
    "error": _("Error"),
    "metric": _("Metric"),
    "policy": _("Policy"),
    "lost": _("Failed"),
    "recovered": _("Recovered"),
}
_PLURAL_TITLES = {
    "provider": _("Providers"),
    "model": _("Models"),
    "version": _("Model versions"),
    "environment": _("Environments"),
    "release": _("Releases"),
    "region": _("Regions"),
    "period": _("Periods"),
}


def title(name: str) -> str:
    """A name that is not ours, such as a tag's, stays as it is."""
    return str(_TITLES.get(name.lower(), name))


def plural_title(dimension: str) -> str:
    return str(_PLURAL_TITLES[dimension])


def facet(text: str) -> str:
    """Of one that is written name:value."""
    name, _colon, value = text.partition(":")
    return f"{title(name)} {value}"
