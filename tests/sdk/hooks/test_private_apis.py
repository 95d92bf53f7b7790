"""The private names that the hooks rely on. If one moves, the hook would go quiet rather than fail."""

import asyncio
import inspect
import io
from concurrent.futures import Future, thread

import aiohttp
import httpx
import httpx2
import pytest
import urllib3


def parameters(function):
    return list(inspect.signature(function).parameters)


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_httpx_keeps_a_body_where_the_hook_reads_it(library):
    request = library.Request("POST", "http://127.0.0.1/", content=b"body")
    assert request._content == request.stream._stream == b"body"
    response = library.Response(200, stream=library.ByteStream(b"reply"))
    assert not hasattr(response, "_content")
    assert response.read() == response._content


def test_urllib3_has_the_method_and_the_body_that_the_hook_uses():
    names = parameters(urllib3.HTTPConnectionPool._make_request)
    assert names[:4] == ["self", "conn", "method", "url"] and {"body", "headers", "retries"} <= set(names)
    assert urllib3.HTTPResponse(io.BytesIO(b"reply"))._body == b"reply"
    assert urllib3.HTTPResponse(io.BytesIO(b"reply"), preload_content=False)._body is None


def test_aiohttp_has_the_methods_and_the_bodies_that_the_hook_uses():
    assert parameters(aiohttp.ClientSession._request)[:3] == ["self", "method", "str_or_url"]
    assert parameters(aiohttp.ClientSession._build_url) == ["self", "str_or_url"]
    assert aiohttp.BytesPayload(b"body")._value == b"body"
    assert aiohttp.ClientResponse._body is None
    assert parameters(aiohttp.StreamReader._wait) == ["self", "func_name"]


def test_the_standard_library_has_the_pool_job_and_the_running_loop_that_origins_use():
    assert parameters(thread._WorkItem.__init__)[:2] == ["self", "future"]
    job = thread._WorkItem(Future(), *[None] * (len(parameters(thread._WorkItem.__init__)) - 2))
    assert isinstance(job.future, Future) and callable(job.run)
    assert asyncio._get_running_loop() is None
