"""The only way out to a receiver: public addresses and allowed networks, within a deadline."""

import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.utils.translation import gettext as _

DEADLINE_SECONDS = 15
_CONNECT_SECONDS = 5
_MOST_ADDRESSES = 3
# No public name ends in one of these.
_PRIVATE_ENDINGS = (
    *("localhost", "localdomain", "local", "internal", "intranet", "private", "corp", "home", "lan", "arpa"),
    *("svc", "consul"),
)
_NAT64 = IPv6Network("64:ff9b::/96")


class ForbiddenAddress(Exception):
    def __init__(self, host: str) -> None:
        super().__init__(
            _(
                "%s is a private, loopback or link-local address, or resolves to one. "
                "To send there, add its network to TOOLVITALS_WEBHOOK_ALLOW."
            )
            % host
        )


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_allowed(text: str, allowed: Iterable[IPv4Network | IPv6Network]) -> bool:
    address = _unwrapped(ip_address(text))
    special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    return (address.is_global and not special) or any(address in network for network in allowed)


def addresses(host: str, port: int) -> list[str]:
    """Those of the host's that may be called. Raises ForbiddenAddress if none may, or OSError if it is unknown."""
    try:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except UnicodeError:
        raise socket.gaierror("not a valid host name") from None
    if allowed := [address for address in found if is_allowed(address, settings.WEBHOOK_ALLOW)]:
        return allowed
    raise ForbiddenAddress(host)


def check_for_proxy(host: str, port: int) -> None:
    """Raises ForbiddenAddress as `addresses` does.

    Behind a proxy, outside names often do not resolve. Those pass if they look like a public site's, on its usual port.
    """
    try:
        addresses(host, port)
    except socket.gaierror:
        name, _, ending = host.lower().strip(".").rpartition(".")
        if port != 443 or not (name and ending[0].isalpha()) or ending in _PRIVATE_ENDINGS:
            raise


def _open(host: str, port: int) -> socket.socket:
    """Connects to the addresses that were checked, so a name cannot change its answer in between."""
    *others, last = addresses(host, port)[:_MOST_ADDRESSES]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, port), _CONNECT_SECONDS)
    return socket.create_connection((last, port), _CONNECT_SECONDS)


@contextmanager
def connection(host: str, port: int, proxy: tuple[str, int] | None = None) -> Iterator[socket.socket]:
    """A socket that is cut at the deadline, even if the other end keeps it alive a byte at a time.

    With a `proxy`, which the operator chose, the socket leads there and the caller must check the host.
    """
    opened = socket.create_connection(proxy, _CONNECT_SECONDS) if proxy else _open(host, port)
    with opened, opened.dup() as handle:
        opened.settimeout(DEADLINE_SECONDS)
        late = threading.Event()

        def cut() -> None:
            late.set()
            with suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(DEADLINE_SECONDS, cut)
        timer.daemon = True
        timer.start()
        try:
            yield opened
        finally:
            timer.cancel()
            if late.is_set():
                raise TimeoutError
