import asyncio
import gc
import threading
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from aiohttp import ClientSession, web

import toolvitals
from tests.sdk.apps import ai_agent, ai_gpt, lang_retry
from tests.sdk.clients import CHAT, gpt, post
from tests.sdk.loopback import GOOD, WRONG
from toolvitals.tracking import origin

USERS = [f"user {number}" for number in range(5)]


def each_user_fails_once(provider):
    """Nobody gets a first reply until all have asked, so the users overlap."""
    everyone, seen = threading.Barrier(len(USERS)), set()

    def step(request):
        user = next(message["content"] for message in request["messages"] if message["role"] == "user")
        if user in seen:
            return GOOD
        seen.add(user)
        everyone.wait(20)
        return WRONG

    provider.default = step


async def agents(url):
    agent = ai_agent(ai_gpt(url))
    await asyncio.gather(*(agent.run(user) for user in USERS))


async def langchain_tasks(url):
    model = lang_retry(url)
    await asyncio.gather(*(model.ainvoke(user) for user in USERS))


async def langchain_batch(url):
    await lang_retry(url).abatch(USERS)


async def langchain_batch_in_threads(url):
    lang_retry(url).batch(USERS, {"max_concurrency": len(USERS)})


@pytest.mark.parametrize("app", [agents, langchain_tasks, langchain_batch, langchain_batch_in_threads])
def test_overlapping_users_each_keep_an_origin_of_their_own(app, provider, collector):
    each_user_fails_once(provider)
    asyncio.run(app(provider.url))

    origins = {user: [] for user in USERS}
    for record in collector.records():
        user = next(message["content"] for message in record["request"]["messages"] if message["role"] == "user")
        origins[user].append(record["origin"])
    assert all(first == second for first, second in origins.values())
    assert len({first for first, _ in origins.values()}) == len(USERS)


def test_a_servers_requests_differ_even_one_after_another(provider, collector):
    async def serve():
        async def handle(_):
            await asyncio.create_task(client.chat.completions.create(**CHAT))
            return web.Response()

        client = gpt(provider.url, openai.AsyncOpenAI)
        await client.chat.completions.create(**CHAT)
        runner = web.ServerRunner(web.Server(handle))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        for _ in range(3):
            async with ClientSession() as browser:
                await browser.get(f"http://127.0.0.1:{runner.addresses[0][1]}/")
        await runner.cleanup()
        await client.close()

    asyncio.run(serve())
    assert len({record["origin"] for record in collector.records()}) == 4


def test_a_job_does_not_take_the_origin_of_one_that_is_still_running(provider, collector):
    asked, finish = threading.Event(), threading.Event()

    def slow():
        post(provider.url)
        asked.set()
        finish.wait(20)
        post(provider.url)

    with ThreadPoolExecutor() as pool:
        pool.submit(slow)
        asked.wait(20)
        pool.submit(post, provider.url).result()
        finish.set()

    first, other, again = (record["origin"] for record in collector.records())
    assert first == again != other


@pytest.mark.parametrize("hop", [lambda call: call, asyncio.create_task], ids=["in-place", "in-a-task"])
def test_a_background_call_between_two_tries_does_not_part_them(hop, provider, collector):
    async def main():
        async def ask(model):
            post(provider.url, {"model": model})

        async def write_a_title():
            await failed.wait()
            await ask("background")

        failed = asyncio.Event()
        background = asyncio.create_task(write_a_title())
        await hop(ask("first"))
        failed.set()
        await background
        await hop(ask("fallback"))

    asyncio.run(main())
    first, background, fallback = (record["origin"] for record in collector.records())
    assert first == fallback != background


def test_threads_differ_even_when_the_system_reuses_their_id(provider, collector):
    for _ in range(3):
        thread = threading.Thread(target=post, args=[provider.url])
        thread.start()
        thread.join()
    assert len({record["origin"] for record in collector.records()}) == 3


def test_a_finished_task_is_not_kept_alive_by_its_children(collector):
    async def main():
        async def parent():
            return asyncio.create_task(asyncio.sleep(30)), weakref.ref(origin.current())

        child, flow = await asyncio.create_task(parent())
        await asyncio.sleep(0)
        gc.collect()
        assert flow() is None
        child.cancel()

    asyncio.run(main())


def test_tasks_that_each_start_the_next_are_not_all_kept(collector):
    flows = weakref.WeakSet()

    async def main():
        async def step(left):
            toolvitals.record(response={})
            flows.add(origin.current())
            steps.append(asyncio.create_task(step(left - 1))) if left else done.set()

        done, steps = asyncio.Event(), deque(maxlen=1)
        steps.append(asyncio.create_task(step(200)))
        await done.wait()
        gc.collect()
        assert len(flows) <= 2 * origin.ANCESTORS

    asyncio.run(main())
