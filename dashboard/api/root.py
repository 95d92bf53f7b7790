"""Puts the routers together, and gives every refusal the same shape."""

from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError

from dashboard.api import alerts, diagnosis, prometheus, reads
from ingest.api import attempts, litellm, otlp
from ingest.api.errors import TryLater

_DESCRIPTION = (
    "Send `Authorization: Bearer KEY`. A key belongs to one project and has the scopes ingest, read or manage."
)


def _problem(status: int, detail: str, **headers: Any) -> HttpResponse:
    return JsonResponse({"detail": detail}, status=status, headers=headers)


def _refuse(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, AuthenticationError):
        return _problem(401, "Send a valid key as `Authorization: Bearer KEY`.", **{"WWW-Authenticate": "Bearer"})
    if isinstance(error, TryLater):
        return _problem(error.status_code, str(error), **{"Retry-After": error.seconds})
    if isinstance(error, HttpError):
        return _problem(error.status_code, str(error))
    if isinstance(error, ValidationError):
        return _problem(400, " ".join(f"`{item['loc'][-1]}`: {item['msg']}." for item in error.errors))
    return _problem(503, "The database is not available. Send the request again.", **{"Retry-After": 5})


def _api(**options: Any) -> NinjaAPI:
    api = NinjaAPI(title="Toolvitals", version="1", **options)
    for error in (AuthenticationError, HttpError, ValidationError, OperationalError, InterfaceError):
        api.add_exception_handler(error, _refuse)
    return api


# Without this setting, the docs page would ask swagger.io to validate the document.
api = _api(description=_DESCRIPTION, docs=Swagger(settings={"validatorUrl": None}), urls_namespace="api")
api.add_router("", attempts.router)
api.add_router("", litellm.router)
api.add_router("", reads.router)
api.add_router("", alerts.router)
api.add_router("", diagnosis.router)

# Endpoints whose paths other standards fix: OTLP's and Prometheus'.
standard = _api(openapi_url=None, urls_namespace="standard")
standard.add_router("", otlp.router)
standard.add_router("", prometheus.router)
