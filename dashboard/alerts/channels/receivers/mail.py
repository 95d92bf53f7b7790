"""E-mail, through an SMTP server that the channel names."""

import smtplib
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate
from urllib.parse import urlencode

import httpx2
from django import forms
from django.utils.translation import gettext_lazy as _

from dashboard.alerts.channels import network, text
from dashboard.alerts.channels.base import Message, Receiver, SendResult, Settings
from dashboard.alerts.channels.forms import HOST, ChannelForm, Setting, check_host, errors_of, host_of, password
from dashboard.alerts.channels.posting import Response, post

_SECURITY = ("starttls", "tls", "none")
_EXCHANGE_SCOPE = "https://outlook.office365.com/.default"
_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"


class _Client(smtplib.SMTP):
    """Speaks over a socket that has passed the address guard."""

    def __init__(self, opened: socket.socket, host: str) -> None:
        self.opened = opened
        super().__init__(host, 1, local_hostname=socket.gethostname())

    def _get_socket(self, *_: object) -> socket.socket:
        return self.opened


def _letter(settings: Settings, message: Message, message_id: str) -> EmailMessage:
    letter, domain = EmailMessage(), settings["sender"].rpartition("@")[2]
    letter["From"], letter["To"] = f"Toolvitals <{settings['sender']}>", settings["to"].replace(";", ",")
    # A header decodes encoded words, which could hide a line break.
    letter["Subject"] = f"[Toolvitals] {text.cut(text.line(message.title), 400)}".replace("=?", "= ?")
    letter["Date"], letter["Auto-Submitted"] = formatdate(message.at.timestamp()), "auto-generated"
    letter["Message-ID"], letter["References"] = f"<{message_id}@{domain}>", f"<{message.key}@{domain}>"
    letter.set_content("\n".join([text.words(message), "", *text.addresses(message)]), cte="quoted-printable")
    return letter


def _refusal(code: int, said: bytes | str) -> SendResult:
    words = said.decode(errors="replace") if isinstance(said, bytes) else said
    return SendResult("failed" if code >= 500 else "retry", f"SMTP {code}: {words}")


def _refused_recipients(refused: Mapping[str, tuple[int, bytes]], *, others_took_it: bool) -> SendResult:
    """If any refusal may pass, it goes to everyone again."""
    outcome, said, _pause = _refusal(*min(refused.values()))
    outcome = "delivered" if others_took_it and outcome == "failed" else outcome
    return SendResult(outcome, _("Not delivered to %(to)s. %(answer)s") % {"to": ", ".join(refused), "answer": said})


def _request_token(settings: Settings) -> Response:
    grant = {"grant_type": "client_credentials", "scope": _EXCHANGE_SCOPE}
    body = urlencode(grant | {"client_id": settings["client_id"], "client_secret": settings["password"]})
    return post(settings["token_url"], body.encode(), {"Content-Type": "application/x-www-form-urlencoded"})


def _hand_over(client: _Client, settings: Settings, letter: EmailMessage, token: str | None) -> SendResult:
    if settings["security"] == "starttls":
        client.starttls(context=httpx2.create_ssl_context())
    if token:
        proof = f"user={settings['username']}\1auth=Bearer {token}\1\1"
        client.ehlo()
        client.auth("XOAUTH2", lambda challenge=None: "" if challenge else proof)
    elif settings.get("username"):
        client.login(settings["username"], settings.get("password", ""))
    refused = client.send_message(letter)
    with suppress(OSError):
        client.quit()
    return _refused_recipients(refused, others_took_it=True) if refused else SendResult("delivered", "SMTP 250")


def send(settings: Settings, message: Message, message_id: str) -> SendResult:
    host, letter, token = settings["host"], _letter(settings, message, message_id), None
    if settings.get("token_url"):
        reply = _request_token(settings)
        if not (token := reply.fields.get("access_token")):
            return reply.means("retry")
    try:
        with network.connection(host, int(settings["port"])) as opened:
            if settings["security"] == "tls":
                opened = httpx2.create_ssl_context().wrap_socket(opened, server_hostname=host)
            with closing(_Client(opened, host)) as client:
                return _hand_over(client, settings, letter, token)
    except smtplib.SMTPResponseException as error:
        return _refusal(error.smtp_code, error.smtp_error)
    except smtplib.SMTPRecipientsRefused as error:
        return _refused_recipients(error.recipients, others_took_it=False)


class MailForm(ChannelForm):
    to = Setting(
        label=_("To"),
        help_text=_("E-mail addresses, with commas between them."),
        shape=rf"{_ADDRESS}( *[,;] *{_ADDRESS})*",
    )
    sender = Setting(label=_("From"), help_text=_("One e-mail address."), shape=_ADDRESS)
    host = Setting(
        label=_("SMTP server"), help_text=_("A host name, such as smtp.example.com."), shape=HOST, address=True
    )
    port = Setting(
        label=_("Port"),
        help_text=_("Usually 587, or 465 for tls."),
        initial="587",
        shape=r"[1-9][0-9]{0,4}",
        address=True,
    )
    security = Setting(
        label=_("Security"),
        initial="starttls",
        shape="|".join(_SECURITY),
        widget=forms.Select(choices=[(name, name) for name in _SECURITY]),
    )
    username = Setting(label=_("User name"), required=False, shape=r"[ -~]+")
    password = password(
        label=_("Password"), help_text=_("For OAuth, the client secret."), required=False, shape=r"[ -~]+"
    )
    client_id = Setting(label=_("OAuth client id"), help_text=_("Only for Exchange Online."), required=False)
    token_url = Setting(
        label=_("OAuth token URL"),
        help_text=_("Such as https://login.microsoftonline.com/TENANT/oauth2/v2.0/token"),
        shape="https://.+",
        required=False,
        address=True,
    )

    def checked_host(self, values: Mapping[str, str]) -> str:
        if int(values["port"]) > 65_535:
            raise forms.ValidationError({"port": _("A port is at most 65535.")})
        if values["security"] == "none" and values["username"]:
            raise forms.ValidationError({"security": _("A password is sent only over starttls or tls.")})
        if values["token_url"] or values["client_id"]:
            if missing := [name for name in ("username", "password", "client_id", "token_url") if not values[name]]:
                raise forms.ValidationError(dict.fromkeys(missing, _("OAuth needs this.")))
            with errors_of("token_url"):
                host_of(values["token_url"])
        with errors_of("host"):
            check_host(values["host"], int(values["port"]))
        return values["host"]


RECEIVER = Receiver("email", _("E-mail"), MailForm, send, seconds_apart=1)
