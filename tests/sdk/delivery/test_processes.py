"""What only a whole process shows: imports, exit and fork."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.sdk.loopback import Cut, refusing_url

PRELUDE = """
import os, sys, toolvitals
URL = os.environ["PROVIDER"] + "/v1/chat/completions"
def ask(name, **options):
    import requests
    return requests.post(URL, json={"model": name, **options}, **options)
"""


@pytest.fixture
def run(provider, collector):
    def run(program, url=collector.url, opening=""):
        env = os.environ | {"PROVIDER": provider.url, "TOOLVITALS_URL": url, "TOOLVITALS_KEY": "k"}
        command = [sys.executable, "-c", opening + PRELUDE + textwrap.dedent(program)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def models(collector):
    return sorted(record["request"]["model"] for record in collector.stored)


def test_init_imports_no_client_and_sees_those_imported_later(run, collector):
    done = run("""
        import threading
        toolvitals.init()
        toolvitals.init()
        assert not {"httpx", "httpx2", "aiohttp", "urllib3", "asyncio"} & sys.modules.keys()
        assert threading.active_count() == 1
        import asyncio, aiohttp, httpx, httpx2
        assert type(httpx.__loader__).__name__ == "SourceFileLoader" and httpx.__spec__.loader is httpx.__loader__
        async def main():
            async with aiohttp.ClientSession() as session:
                await (await session.post(URL, json={"model": "aiohttp"})).json()
        asyncio.run(main())
        httpx.post(URL, json={"model": "httpx"})
        httpx2.post(URL, json={"model": "httpx2"})
        ask("requests")
    """)
    assert models(collector) == ["aiohttp", "httpx", "httpx2", "requests"]
    assert done.stderr == ""


def test_an_aliased_httpx_is_recorded_once(run, collector):
    run("""
        toolvitals.init()
        import httpx2
        httpx2.alias_httpx()
        import httpx
        toolvitals.init()
        httpx.post(URL, json={"model": "once"})
    """)
    assert models(collector) == ["once"]


def test_exit_sends_open_streams_and_the_calls_of_exit_handlers(run, provider, collector):
    provider.will(Cut(stall=True))
    collector.will(503)
    run("""
        import atexit
        toolvitals.init()
        left_open = ask("open", stream=True)
        atexit.register(ask, "goodbye")
    """)
    assert [(r["request"]["model"], r.get("abandoned")) for r in collector.stored] == [
        ("goodbye", None),
        ("open", True),
    ]


def test_exit_with_the_server_down_says_what_was_lost(run):
    with refusing_url() as url:
        assert "1 records had not reached" in run("toolvitals.init(); ask('lost')", url).stderr


PATCHES = {
    "gevent": "import gevent as green, gevent.monkey; gevent.monkey.patch_all()",
    "eventlet": "import eventlet as green, eventlet.tpool; green.monkey_patch()",
    "gevent without threads": "import gevent as green, gevent.monkey; gevent.monkey.patch_all(thread=False)",
}
ORDERS = {
    "patch first": "{patch}\nimport toolvitals; toolvitals.init()",
    "init first": "import toolvitals; toolvitals.init()\n{patch}",
    "record first": "import toolvitals as t; t.init(); t.record(request={{'model': 'early'}}, response={{}})\n{patch}",
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("library", PATCHES)
def test_green_threads_keep_running_and_their_records_arrive(run, collector, library, order):
    if (library, order) == ("gevent", "record first") and sys.version_info >= (3, 13):
        pytest.skip("gevent's own fork hook fails on any thread that was started before its patch")
    program = """
        def task(name):
            ask(name)
            green.sleep(0.01)
        for greenlet in [green.spawn(task, name) for name in "ab"]:
            (greenlet.get if hasattr(greenlet, "get") else greenlet.wait)()
        assert toolvitals.flush(30)
        green.sleep(0.01)
        ask("parent")
        if os.fork() == 0:
            ask("child")
            sys.exit()
        assert os.waitpid(-1, 0)[1] == 0
    """
    run(program, opening=ORDERS[order].format(patch=PATCHES[library]))
    assert models(collector) == ["a", "b", "child", *["early"] * (order == "record first"), "parent"]
    origins = {record["request"]["model"]: record["origin"] for record in collector.stored}
    assert len({origins[name] for name in ("a", "b", "parent", "child")}) == 4


@pytest.mark.parametrize("order", ["patch first", "init first"])
@pytest.mark.parametrize("library", ["gevent", "eventlet"])
def test_a_first_call_from_a_native_thread_pool_is_sent_and_so_are_later_ones(run, collector, library, order):
    program = """
        in_pool = green.get_hub().threadpool.apply if hasattr(green, "get_hub") else green.tpool.execute
        in_pool(lambda: toolvitals.record(request={"model": "pool"}, response={}))
        assert toolvitals.flush(10)
        ask("main")
        assert toolvitals.flush(10)
    """
    run(program, opening=ORDERS[order].format(patch=PATCHES[library]))
    assert models(collector) == ["main", "pool"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_send_their_own_records_and_not_their_parents(run, provider, collector):
    provider.will(Cut(stall=True))
    run("""
        import multiprocessing
        toolvitals.init()
        left_open = ask("open", stream=True)
        ask("parent")
        if os.fork() == 0:
            ask("forked")
            sys.exit()
        os.wait()
        child = multiprocessing.get_context("fork").Process(target=ask, args=["multiprocessing"])
        child.start()
        child.join()
    """)
    assert models(collector) == ["forked", "multiprocessing", "open", "parent"]
    assert len({record["origin"] for record in collector.stored}) == 3
