"""Puts the routers together, and gives every refusal the same shape."""

import traceback
from functools import cached_property
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.renderers import JSONRenderer

from dashboard.api import alerts, diagnosis, groups, prometheus, reads, runs
from ingest.api import attempts, executions, litellm, otlp, refusals
from ingest.encoding import to_json
from ingest.overload.quotas import TryLater
from ingest.sources.errors import BodyTooLarge, UnreadableBody

_DESCRIPTION = (
    "Send `Authorization: Bearer KEY`. A key belongs to one project and has the scopes ingest, read or manage."
)


_REFUSED = (HttpError, ValidationError, UnreadableBody, BodyTooLarge, OperationalError, InterfaceError)


def _as_http_error(error: Any) -> HttpError:
    match error:
        case AuthenticationError():
            return HttpError(401, "Send a valid key as `Authorization: Bearer KEY`.")
        case HttpError():
            return error
        case ValidationError():
            return HttpError(400, " ".join(f"`{item['loc'][-1]}`: {item['msg']}." for item in error.errors))
        case UnreadableBody():
            return HttpError(400, str(error))
        case BodyTooLarge():
            return HttpError(413, str(error))
    return TryLater(503, "The database is not available. Send the request again.", 5)


def _refuse(request: HttpRequest, cause: Any) -> HttpResponse:
    error = _as_http_error(cause)
    status, detail = error.status_code, str(error)
    if status != 404:
        refusals.count(request.META, detail)
    if request.path_info.startswith("/v1/"):
        response = otlp.failure(request, status, detail)
    else:
        response = JsonResponse({"detail": detail}, status=status)
    if isinstance(error, TryLater):
        response["Retry-After"] = error.seconds
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    # The traceback's frames hold the body, and a cycle through them would keep it until the next collection.
    traceback.clear_frames(cause.__traceback__)
    return response


class _Renderer(JSONRenderer):
    """Django's encoder is slower, and cuts times to milliseconds."""

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return to_json(data)


class _Api(NinjaAPI):
    """Makes its OpenAPI document once. That takes a tenth of a second, and anyone may ask for it."""

    @cached_property
    def _document(self) -> OpenAPISchema:
        return super().get_openapi_schema()

    def get_openapi_schema(self, **_: Any) -> OpenAPISchema:
        return self._document


def _api(**options: Any) -> NinjaAPI:
    api = _Api(title="Toolvitals", version="1", renderer=_Renderer(), **options)
    for error in (AuthenticationError, *_REFUSED):
        api.add_exception_handler(error, _refuse)
    return api


# Without this setting, the docs page would ask swagger.io to validate the document.
api = _api(description=_DESCRIPTION, docs=Swagger(settings={"validatorUrl": None}), urls_namespace="api")
api.add_router("", attempts.router)
api.add_router("", executions.router)
api.add_router("", litellm.router)
api.add_router("", reads.router)
api.add_router("", runs.router)
api.add_router("", alerts.router)
api.add_router("", diagnosis.router)
api.add_router("", groups.router)

# Endpoints whose paths other standards fix: OTLP's and Prometheus'.
standard = _api(openapi_url=None, urls_namespace="standard")
standard.add_router("", otlp.router)
standard.add_router("", prometheus.router)
