"""What each web process loads."""

import gc
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from granian.utils.proxies import wrap_wsgi_with_proxy_headers

from dashboard.config import environment
from ingest.overload import heap, limits
from ingest.overload.admission import with_admission
from ingest.overload.body_timeout import with_timed_input
from ingest.overload.download_limit import with_download_limit

# What is loaded here stays for good, so the collector need not walk it, now or later.
gc.disable()

# Threads come and go and there are many, so they share a few connections.
settings.DATABASES["default"] |= {"ENGINE": "ingest.overload.pool", "CONN_MAX_AGE": 0, "CONN_HEALTH_CHECKS": False}
settings.DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": 1,
    "max_size": limits.POOL_SIZE,
    "max_idle": 10,
    "timeout": 4,
    "reconnect_timeout": 4,
}

_django = get_wsgi_application()
# Behind a proxy every login would seem to come from one address, and one guesser would lock everyone out.
_proxied = wrap_wsgi_with_proxy_headers(_django, [str(network) for network in environment.trusted_proxies()])


def _respond(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    return (_proxied if "HTTP_X_FORWARDED_FOR" in environ else _django)(environ, start_response)


# These use models, so they can be imported only now.
from ingest.api import refusals  # noqa: E402
from ingest.storage import losses  # noqa: E402

losses.refusals.write_in_background()
heap.trim_in_background()
application = with_timed_input(with_admission(with_download_limit(_respond, refusals.count), refusals.count))
# Imports every view now, rather than during the first request.
reverse("home")
gc.freeze()
gc.enable()
# A batch makes thousands of short-lived containers and hardly any cycles.
gc.set_threshold(10_000)
