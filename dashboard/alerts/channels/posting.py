"""One POST of JSON. It follows no redirect and logs nothing, as the address is a secret."""

import base64
import http.client
import json
import socket
from collections.abc import Container, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message as Headers
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx2
from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.alerts.channels import network
from dashboard.alerts.channels.base import Outcome, SendResult

_MOST_READ = 16_384


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers
    body: str

    @property
    def fields(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        return {}

    @property
    def pause(self) -> float:
        asked = self.headers.get("Retry-After", "")
        with suppress(ValueError, TypeError):
            return (parsedate_to_datetime(asked) - timezone.now()).total_seconds()
        return seconds(asked)

    def means(self, outcome: Outcome, pause: float = 0) -> SendResult:
        said = _("Redirects are not followed.") if 300 <= self.status < 400 else self.body.strip()
        text = f"HTTP {self.status}" if outcome == "delivered" or not said else f"HTTP {self.status}: {said}"
        return SendResult(outcome, text, max(pause, self.pause, 0))

    def by_status(self, *, final: bool = False) -> SendResult:
        """A proxy can give any status for a receiver that is down, so only the receiver's own words are final."""
        return self.means("delivered" if 200 <= self.status < 300 else "failed" if final else "retry")

    def by_code(self, field: str, final: Container[int], pause: float) -> SendResult:
        """For receivers that put their errors inside a 200. Any code that is not `final` is tried again."""
        code = self.fields.get(field)
        if not isinstance(code, int):
            return self.means("retry")
        if code == 0:
            return self.by_status()
        return self.means("failed") if code in final else self.means("retry", pause)


def seconds(value: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if 0 < float(value) < float("inf"):
            return float(value)
    return 0


def encode(payload: Any) -> bytes:
    return json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode()


def _basic(url: httpx2.URL, header: str) -> dict[str, str]:
    login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    return {header: f"Basic {login}"} if url.userinfo else {}


def _proxy_for(url: httpx2.URL) -> httpx2.URL | None:
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    proxy = httpx2.URL(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http":
        raise OSError("the proxy's address must start with http://")
    return proxy


def _bracketed(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _tunnel(opened: socket.socket, proxy: httpx2.URL, target: str) -> None:
    headers = {"Host": target, **_basic(proxy, "Proxy-Authorization")}
    lines = [f"CONNECT {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    opened.sendall("\r\n".join(lines).encode())
    with http.client.HTTPResponse(opened, method="CONNECT") as response:
        response.begin()
        if response.status != 200:
            raise OSError(f"the proxy answered HTTP {response.status}")


def post(address: str | httpx2.URL, body: bytes, headers: Mapping[str, str] | None = None) -> Response:
    url = httpx2.URL(address)
    host, secure, path = url.raw_host.decode(), url.scheme == "https", url.raw_path.decode()
    port, proxy = url.port or (443 if secure else 80), _proxy_for(url)
    sent = {"Host": url.netloc.decode(), "Content-Type": "application/json", "User-Agent": "Toolvitals"}
    sent |= _basic(url, "Authorization") | dict(headers or {})
    if proxy and secure:
        # The proxy resolves the name again, but nothing is sent unless the host has a certificate for that name.
        network.check_for_proxy(host, port)
    elif proxy:
        # With no certificate to check, the proxy is given the address that passed the guard.
        path = f"http://{_bracketed(network.addresses(host, port)[0], port)}{path}"
        sent |= _basic(proxy, "Proxy-Authorization")
    via = (proxy.raw_host.decode(), proxy.port or 80) if proxy else None
    with network.connection(host, port, via) as opened, closing(http.client.HTTPConnection(host, port)) as client:
        if proxy and secure:
            _tunnel(opened, proxy, _bracketed(host, port))
        client.sock = httpx2.create_ssl_context().wrap_socket(opened, server_hostname=host) if secure else opened
        client.request("POST", path, body, sent)
        with client.getresponse() as response:
            return Response(response.status, response.headers, response.read(_MOST_READ).decode(errors="replace"))
