"""What each web process loads."""

import gc

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import reverse

# Threads come and go and there are many, so they share a few connections.
settings.DATABASES["default"]["CONN_MAX_AGE"] = 0
settings.DATABASES["default"]["OPTIONS"]["pool"] = {
    "min_size": 1,
    "max_size": 12,
    "max_idle": 60,
    "timeout": 4,
    "reconnect_timeout": 4,
}

application = get_wsgi_application()
# Imports every view now, rather than during the first request.
reverse("home")
gc.freeze()
# A batch makes thousands of short-lived containers and hardly any cycles.
gc.set_threshold(100_000, 20, 20)
