"""What each web process loads."""

import gc

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from granian.utils.proxies import wrap_wsgi_with_proxy_headers

from dashboard.config import environment
from dashboard.runtime.patience import with_timed_input

# Threads come and go and there are many, so they share a few connections.
settings.DATABASES["default"]["CONN_MAX_AGE"] = 0
settings.DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": 1,
    "max_size": 12,
    "max_idle": 60,
    "timeout": 4,
    "reconnect_timeout": 4,
}

application = with_timed_input(get_wsgi_application())
# Behind a proxy every login would seem to come from one address, and one guesser would lock everyone out.
application = wrap_wsgi_with_proxy_headers(application, [str(network) for network in environment.trusted_proxies()])
# Imports every view now, rather than during the first request.
reverse("home")
gc.freeze()
# A batch makes thousands of short-lived containers and hardly any cycles.
gc.set_threshold(10_000)
