import email.policy
import select
import socket
import socketserver
import ssl
import threading
from base64 import b64decode
from contextlib import contextmanager, suppress
from datetime import timedelta
from ipaddress import ip_address, ip_network

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.utils import timezone

from dashboard.alerts.channels import encryption, network, sending
from dashboard.alerts.channels.base import Message
from dashboard.alerts.channels.receivers import RECEIVERS, dingtalk, feishu, webhook
from dashboard.alerts.models import Channel
from tests.dashboard.alerts.channels.receivers import ROUTING_KEY, SECRET, SERVICES
from tests.dashboard.alerts.listener import Listener
from tests.server import free_port

TOKEN = "T0KEN-of-the-hook"
CONNECTOR_ERROR = "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error"
SIGNING = webhook.new_secret()
AWKWARD = (
    '<!channel> <at user_id="all"> <@all> @everyone [click](https://example.com) & 订单😀"\\\r\nBcc: x@example.com '
)


def message(name="gpt-4o"):
    return Message(
        event="firing",
        key="key",
        at=timezone.now(),
        severity="critical",
        title=f"Critical: it broke on {name}",
        facts=[(f"Fact {number}", name) for number in range(9)],
        links=[("Incident", "https://vitals.example.com/p/shop/alerts/1?a=1&b=2")],
        data={"project": "Shop", "summary": "it broke on"},
    )


def send(kind, sent=None, **settings):
    return sending.send(Channel(kind=kind, sealed=encryption.seal(settings)), sent or message(), "msg_1")


def post(kind, listener, sent=None):
    secret = SIGNING if kind == "webhook" else SECRET
    url = f"{listener.url}/hook?token={TOKEN}"
    return send(kind, sent, url=url, secret=secret, routing_key=ROUTING_KEY, keyword="告警")


@pytest.mark.parametrize("name", ["gpt-4o", AWKWARD, AWKWARD * 60, "&" * 4000, '"' * 4000], ids=range(5))
@pytest.mark.parametrize("kind", SERVICES)
def test_each_receiver_takes_our_message_whatever_the_names_in_it(listener, kind, name):
    check, success = SERVICES[kind]
    listener.answer = lambda request: success
    assert post(kind, listener, message(name)).outcome == "delivered"
    [request] = listener.requests
    assert request.headers["content-type"] == "application/json" and request.query["token"] == TOKEN
    assert "it broke on" in check(request, SIGNING)
    assert kind == "webhook" or b"vitals.example.com/p/shop/alerts/1" in request.body


@pytest.mark.parametrize(
    ("kind", "reply", "outcome", "pause"),
    [
        ("webhook", (404, ""), "retry", 0),
        ("webhook", (410, ""), "gone", 0),
        ("webhook", (429, "", {"Retry-After": "70"}), "retry", 70),
        ("webhook", (503, "", {"Retry-After": "nan"}), "retry", 0),
        ("pagerduty", (400, {"status": "invalid event"}), "failed", 0),
        ("pagerduty", (429, ""), "retry", 0),
        ("slack", (403, "action_prohibited"), "failed", 0),
        ("slack", (410, "channel_is_archived"), "gone", 0),
        ("slack", (500, "rollup_error"), "retry", 0),
        ("feishu", (200, {"code": 19021, "StatusCode": 0}), "failed", 0),
        ("feishu", (200, {"code": 11232}), "retry", 5),
        ("feishu", (200, "<html>a proxy's page</html>"), "retry", 0),
        ("dingtalk", (200, {"errcode": 310000}), "failed", 0),
        ("dingtalk", (200, {"errcode": 410100}), "retry", 600),
        ("dingtalk", (200, {"errcode": -1}), "retry", 0),
        ("wecom", (200, {"errcode": 93000}), "failed", 0),
        ("wecom", (200, {"errcode": 45009}), "retry", 60),
        ("teams", (401, {"error": {"code": "AuthorizationFailed"}}), "failed", 0),
        ("teams", (200, "1"), "delivered", 0),
        ("teams", (200, f"{CONNECTOR_ERROR} 429 with ContextId"), "retry", 0),
        ("teams", (200, f"{CONNECTOR_ERROR} 413 with ContextId"), "failed", 0),
        ("dingtalk", (200, {"errcode": 130101}), "retry", 600),
        ("dingtalk", (200, {"errcode": 660026}), "retry", 600),
        ("dingtalk", (200, {"errcode": 123456}), "retry", 0),
        ("feishu", (400, {"code": 9499}), "retry", 5),
        *(
            (kind, (status, "<html>A proxy's page</html>"), "retry", 0)
            for kind in SERVICES
            for status in (400, 403, 404)
        ),
        ("discord", (429, {"retry_after": 2.5}), "retry", 2.5),
        ("discord", (200, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "1.5"}), "delivered", 1.5),
        ("discord", (404, {"code": 10015}), "gone", 0),
    ],
)
def test_answers_are_read_as_each_receiver_means_them(listener, kind, reply, outcome, pause):
    listener.answer = lambda request: reply
    answer = post(kind, listener)
    assert (answer.outcome, answer.pause) == (outcome, pause)


@pytest.mark.parametrize(
    ("kind", "per_minute"), [("pagerduty", 120), ("slack", 60), ("feishu", 100), ("dingtalk", 20), ("wecom", 20)]
)
def test_spacing_keeps_within_the_rate_limits(kind, per_minute):
    assert 60 / RECEIVERS[kind].seconds_apart <= per_minute


def test_facts_too_long_for_slack_lose_only_their_end(listener):
    listener.answer = lambda request: SERVICES["slack"][1]
    post("slack", listener, message("x" * 500))
    facts = listener.requests[0].json["blocks"][1]["text"]["text"]
    assert len(facts) == 3000 and "Fact 5" in facts


def test_signatures_match_known_values():
    assert feishu.signature("demo", 1700000000) == "8oT2n3SMKFfEnDoiwer8BUM/SjKLwe9SqoEIHlhDTKo="
    assert dingtalk.signature("SECdemo", 1700000000000) == "lOvVf9TQCVugV68mGbSZCg0gzOl1SVjxWi1MyVZCUuA="


def test_an_error_page_that_quotes_the_address_does_not_put_it_in_the_log(listener):
    listener.answer = lambda request: (404, f"Cannot POST /hook?token={TOKEN}\0")
    assert post("slack", listener).text == "HTTP 404: Cannot POST /hook?token=… "


def test_a_redirect_is_not_followed(listener):
    listener.answer = lambda request: (307, "", {"Location": f"{listener.url}/elsewhere"})
    assert "Redirects are not followed" in post("webhook", listener).text
    assert len(listener.requests) == 1


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_the_guard_refuses_what_is_not_public(address):
    assert not network.is_allowed(address, [])


def test_the_guard_passes_public_addresses_and_listed_networks():
    listed = [ip_network("10.0.0.0/24")]
    assert all(network.is_allowed(text, listed) for text in ("1.2.3.4", "2600::1", "10.0.0.9", "::ffff:10.0.0.9"))
    assert not network.is_allowed("10.0.1.9", listed)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_guard_holds_again_at_connection_time(listener, settings, host):
    settings.WEBHOOK_ALLOW = []
    assert "TOOLVITALS_WEBHOOK_ALLOW" in send("slack", url=f"http://{host}:{listener.server_port}/").text
    assert "TOOLVITALS_WEBHOOK_ALLOW" in mail(listener.server_port, host=host).text
    assert not listener.requests


def test_a_receiver_that_drips_is_cut_off(loopback_allowed, monkeypatch):
    monkeypatch.setattr(network, "DEADLINE_SECONDS", 0.3)

    def drip(server):
        with server.accept()[0] as peer, suppress(OSError):
            peer.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not threading.Event().wait(0.02):
                peer.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        assert send("slack", url=f"http://127.0.0.1:{server.getsockname()[1]}/").text == "No answer in time."


def test_a_changed_secret_key_is_named(settings):
    channel = Channel(kind="slack", sealed=encryption.seal({}))
    settings.SECRET_KEY = "another key, of more than thirty-two characters"
    answer = sending.send(channel, message(), "msg_1")
    assert answer.outcome == "retry" and "TOOLVITALS_SECRET_KEY" in answer.text


@pytest.fixture
def tls(tmp_path):
    """A server's context with a certificate of its own for loopback, and the file that would make it trusted."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test"), timezone.now()
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, str(path)


def test_https_needs_a_trusted_certificate(loopback_allowed, tls, monkeypatch):
    listener = Listener()
    listener.socket = tls[0].wrap_socket(listener.socket, server_side=True)
    with listener:
        url = listener.url.replace("http", "https")
        assert "certificate" in send("slack", url=url).text.lower()
        monkeypatch.setenv("SSL_CERT_FILE", tls[1])
        assert send("slack", url=url).outcome == "delivered"


class Mailbox:
    def __init__(self, reply="250 OK"):
        self.reply, self.envelopes = reply, []

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return self.reply


@contextmanager
def smtp(mailbox, **options):
    controller = Controller(mailbox, hostname="127.0.0.1", port=free_port(), ready_timeout=60, **options)
    controller.start()
    yield controller.port
    controller.stop()


def mail(port, sent=None, **settings):
    usual = {"to": "a@example.com, b@example.com", "sender": "tv@example.com", "host": "127.0.0.1", "security": "none"}
    return send("email", sent, port=str(port), **usual | settings)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_goes_encrypted_with_a_login_and_keeps_names_out_of_its_headers(
    loopback_allowed, tls, monkeypatch, security
):
    monkeypatch.setenv("SSL_CERT_FILE", tls[1])
    mailbox = Mailbox()
    options = {"tls_context": tls[0], "require_starttls": True}
    if security == "tls":
        options = {"ssl_context": tls[0], "auth_require_tls": False}

    def login(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"right one", handled=False)

    with smtp(mailbox, authenticator=login, **options) as port:
        sent = message(AWKWARD + "=?utf-8?q?=0D=0ABcc:_y@example.com?=")
        assert mail(port, sent, security=security, username="u", password="wrong").outcome == "failed"
        assert mail(port, sent, security=security, username="u", password="right one").outcome == "delivered"
    [envelope] = mailbox.envelopes
    letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert envelope.rcpt_tos == ["a@example.com", "b@example.com"] and "Bcc" not in letter
    assert "订单" in letter["Subject"] and "alerts/1?a=1&b=2" in letter.get_content()


@pytest.mark.parametrize(("reply", "outcome"), [("451 Later", "retry"), ("550 Never", "failed")])
def test_a_mail_servers_refusal_is_passing_or_final(loopback_allowed, reply, outcome):
    with smtp(Mailbox(reply)) as port:
        assert mail(port).outcome == outcome


@pytest.mark.parametrize(("reply", "outcome"), [("550 No such user", "delivered"), ("452 Full", "retry")])
def test_a_refused_recipient_is_named_and_the_others_get_the_mail(loopback_allowed, reply, outcome):
    class Choosy(Mailbox):
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address == "b@example.com":
                return reply
            envelope.rcpt_tos.append(address)
            return "250 OK"

    with smtp(mailbox := Choosy()) as port:
        answer = mail(port)
    assert answer.outcome == outcome and "Not delivered to b@example.com" in answer.text
    assert mailbox.envelopes[0].rcpt_tos == ["a@example.com"]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_is_not_handed_to_a_server_without_a_trusted_certificate(loopback_allowed, tls, security):
    with smtp(mailbox := Mailbox(), **{"ssl_context" if security == "tls" else "tls_context": tls[0]}) as port:
        answer = mail(port, security=security)
    assert answer.outcome == "retry" and "certificate" in answer.text.lower() and not mailbox.envelopes


@pytest.fixture
def https(loopback_allowed, tls, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", tls[1])
    listener = Listener()
    listener.socket = tls[0].wrap_socket(listener.socket, server_side=True)
    listener.url = listener.url.replace("http", "https")
    with listener:
        yield listener


def test_mail_logs_in_with_an_oauth_token(https, tls):
    class Exchange(Mailbox):
        async def auth_XOAUTH2(self, server, args):
            return AuthResult(success=b64decode(args[1]) == b"user=u\1auth=Bearer t0ken\1\1", handled=False)

    https.answer = lambda request: (200, {"access_token": "t0ken"})
    oauth = {"username": "u", "password": "s3cret word", "client_id": "app", "token_url": https.url}
    with smtp(Exchange(), tls_context=tls[0], auth_required=True) as port:
        assert mail(port, security="starttls", **oauth).outcome == "delivered"
        https.answer = lambda request: (401, {"error": "invalid_client"})
        assert "invalid_client" in mail(port, security="starttls", **oauth).text
    assert b"client_id=app&client_secret=s3cret+word" in https.requests[0].body


@pytest.fixture
def tunnels(https, monkeypatch):
    """What an HTTPS proxy was asked for. It leads every tunnel to the listener."""
    asked = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).decode())
            with socket.socket() as far, suppress(OSError):
                far.connect(https.server_address)
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:word@127.0.0.1:{proxy.server_address[1]}")
        yield asked
        proxy.shutdown()


def test_https_goes_through_the_proxy_unless_the_host_is_exempt(https, tunnels, monkeypatch):
    assert post("slack", https).outcome == "delivered"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert post("slack", https).outcome == "delivered"
    [asked] = tunnels
    assert asked.startswith(f"CONNECT 127.0.0.1:{https.server_port} ") and "Basic bWU6d29yZA==" in asked
    assert TOKEN not in asked and "proxy-authorization" not in https.requests[0].headers


def test_a_proxy_does_not_weaken_the_guard(https, tunnels, settings, monkeypatch):
    settings.WEBHOOK_ALLOW = []
    assert "TOOLVITALS_WEBHOOK_ALLOW" in post("slack", https).text and not tunnels
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **options):
        if host != "127.0.0.1":
            raise socket.gaierror("unknown name")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for host in ("intranet", "wiki.corp", "Vault.Service.Consul.", "api.default.svc", "hooks.example.com:8443"):
        assert send("slack", url=f"https://{host}/").outcome == "retry" and not tunnels
    assert "certificate" in send("slack", url="https://hooks.example.com/").text.lower()
    assert tunnels and not https.requests


def test_plain_http_gives_the_proxy_the_address_that_was_checked(listener, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", listener.url)
    assert send("slack", url=f"http://localhost:{listener.server_port}/hook").outcome == "delivered"
    assert listener.targets == [f"{listener.url}/hook"]
