"""The form that each kind of channel extends with its settings. The API and the pages both validate with it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from dashboard.alerts.channels import encryption, network
from dashboard.alerts.models import Channel

HOST = r"[\w.-]+|[\da-fA-F:.]+"


class Setting(forms.CharField):
    """One line of text that matches `shape`. Left empty, it takes its `initial` value."""

    def __init__(self, *, shape: str = ".*", secret: bool = False, address: bool = False, **options: Any) -> None:
        super().__init__(max_length=2000, **options)
        # A secret is never shown again once saved. An address says where the secrets are sent.
        self.shape, self.secret, self.address = shape, secret, address
        if secret:
            self.widget.attrs |= {"autocomplete": "off", "spellcheck": "false"}

    def to_python(self, value: Any) -> str:
        return super().to_python(value) or self.initial or ""

    def validate(self, value: str) -> None:
        super().validate(value)
        if value and not (value.isprintable() and re.fullmatch(self.shape, value[:2001])):
            raise ValidationError(f"{_('This is not valid.')} {self.help_text}".strip())


def password(**options: Any) -> Setting:
    widget = forms.PasswordInput(render_value=True)
    field = Setting(secret=True, widget=widget, **options)
    field.widget.attrs["autocomplete"] = "new-password"
    return field


@contextmanager
def errors_of(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error}) from None


def check_host(host: str, port: int) -> None:
    try:
        # A name that does not resolve just now may do so later, and every connection is checked again.
        with suppress(OSError):
            network.addresses(host, port)
    except network.ForbiddenAddress as error:
        raise ValidationError(str(error)) from None


def host_of(url: str) -> str:
    """Raises ValidationError unless it is an HTTP address that may be called."""
    with suppress(httpx2.InvalidURL, ValueError):
        parsed = httpx2.URL(url)
        host, port = parsed.raw_host.decode(), parsed.port or 443
        if parsed.scheme in ("http", "https") and re.fullmatch(HOST, host) and 0 < port <= 65_535:
            check_host(host, port)
            return host
    raise ValidationError(_("Give a whole address that starts with https:// or http://."))


def stored(channel: Channel) -> dict[str, str]:
    """Empty for a new channel, and for one whose settings can no longer be read."""
    with suppress(encryption.CannotDecrypt):
        return encryption.unseal(channel.sealed)
    return {}


class ChannelForm(forms.Form):
    """A saved secret is never put back in the page. Its field, left empty, keeps it."""

    name = forms.CharField(label=gettext_lazy("Name"), max_length=100)
    critical_only = forms.BooleanField(label=gettext_lazy("Send only critical incidents"), required=False)

    def __init__(self, data: Mapping[str, Any] | None, channel: Channel) -> None:
        super().__init__(data, initial={"name": channel.name, "critical_only": channel.critical_only})
        self.channel, self.saved = channel, stored(channel)
        # A secret that `settings` made, to be shown once.
        self.new_secret: str | None = None
        self.fields["critical_only"] = self.fields.pop("critical_only")
        self.setting_fields = {name: field for name, field in self.fields.items() if isinstance(field, Setting)}
        for name, field in self.setting_fields.items():
            if field.secret and self.saved.get(name):
                field.required, field.initial, field.widget.is_required = False, None, False
                field.widget.attrs["placeholder"] = _("Saved. Leave empty to keep it.")
            elif name in self.saved:
                self.initial[name] = self.saved[name]

    def clean(self) -> None:
        if self.errors:
            return
        typed, fields = self.cleaned_data, self.setting_fields
        moved = any(typed[name] not in ("", self.saved.get(name)) for name, field in fields.items() if field.address)
        for name, field in fields.items():
            # If a secret followed its channel to a new address, anyone could read it by naming their own server.
            if field.secret and not typed[name] and (field.address or not moved):
                typed[name] = self.saved.get(name, "")
            if not typed[name] and self.base_fields[name].required:
                self.add_error(name, _("Enter this again, as the address has changed."))
        if not self.errors:
            self.channel.host = self.checked_host(typed)

    def checked_host(self, values: Mapping[str, str]) -> str:
        """The host that messages go to. Raises ValidationError for settings that cannot work together."""
        with errors_of("url"):
            return host_of(values["url"])

    def settings(self) -> dict[str, str]:
        return {name: self.cleaned_data[name] for name in self.setting_fields}


class UrlForm(ChannelForm):
    url = Setting(label=gettext_lazy("Webhook URL"), secret=True, address=True)


class BotForm(UrlForm):
    secret = password(
        label=gettext_lazy("Signing secret"), help_text=gettext_lazy("If the bot checks signatures."), required=False
    )
    keyword = Setting(
        label=gettext_lazy("Keyword"),
        help_text=gettext_lazy("If the bot wants one other than Toolvitals."),
        required=False,
        shape=r".{1,50}",
    )
