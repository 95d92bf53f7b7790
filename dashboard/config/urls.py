from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from dashboard.api.root import api, standard
from ingest.storage import sql


def healthz(request: HttpRequest) -> HttpResponse:
    sql.run("SELECT 1")
    return HttpResponse("ok\n", content_type="text/plain")


urlpatterns = [
    path("api/v1/", api.urls),
    path("healthz", healthz),
    path("", include("dashboard.accounts.urls")),
    path("", include("dashboard.pages.urls")),
    # Last, because ninja claims its root for a 404.
    path("", standard.urls),
]
