"""The real packages, the SDK and a real server: the figures equal what the provider received."""

import asyncio
import itertools
import threading

import pytest

import toolvitals
from tests.sdk.apps import APPS, ai_agent, ai_gpt
from tests.sdk.clients import CHAT, CLAUDE, PROMPT, claude, post
from tests.sdk.loopback import BROKEN, GOOD, WRONG, Cut, Provider, Raw
from tests.sdk.wire import Reply, chat

PROMPTS = ("sent", "withheld")


@pytest.fixture(scope="module")
def shop(server):
    return server.project("SDK")


class Run:
    """One test's share of the project."""

    def __init__(self, shop, name):
        self.shop, self.name = shop, name

    def init(self, **options):
        toolvitals.init(self.shop.url, self.shop.key, release=self.name, **options)

    def figures(self, *names):
        assert toolvitals.flush(60)
        [row] = self.shop.metrics(release=self.name)
        return tuple(row[name] for name in names)


@pytest.fixture
def run(shop, request):
    started = Run(shop, request.node.name[-150:].replace(",", ""))
    started.init()
    # Every test sends the same prompt.
    with toolvitals.context(session_id=started.name):
        yield started


@pytest.fixture(scope="module")
def played(shop):
    """Every app's figures, with and without prompts. They are played together, to wait for the rollups only once."""
    for app, prompts in itertools.product(APPS, PROMPTS):
        run = Run(shop, f"{app.name} {prompts}")
        run.init(send_prompts=prompts == "sent")
        with Provider() as provider, toolvitals.context(session_id=run.name):
            app.play(provider)
    assert toolvitals.flush(60)
    return {row["release"]: row for row in shop.metrics(group_by="release")}


@pytest.mark.parametrize("prompts", PROMPTS)
@pytest.mark.parametrize("app", APPS, ids=lambda app: app.name)
def test_attempts_and_retries_equal_what_the_provider_received(app, prompts, played):
    row = played[f"{app.name} {prompts}"]
    figures = [row[name] for name in ("attempts", "retries", "failures", "lost_chains", "unchecked")]
    assert figures == [len(app.script), app.retries, app.retries, 0, 0]


def test_a_repeat_after_a_good_reply_and_another_users_prompt_are_no_retries(run, provider):
    provider.will(GOOD, GOOD, BROKEN, GOOD)
    for _ in range(3):
        post(provider.url)
    other_user = threading.Thread(target=post, args=[provider.url])
    other_user.start()
    other_user.join()

    assert run.figures("attempts", "retries", "lost_chains") == (4, 0, 1)


def test_overlapping_agents_with_one_prompt_each_have_their_own_retry(run, provider):
    async def agents():
        agent = ai_agent(ai_gpt(provider.url))
        await asyncio.gather(*(agent.run(PROMPT) for _ in range(5)))

    provider.default = lambda request: GOOD if request["messages"][-1]["role"] == "tool" else WRONG
    asyncio.run(agents())
    assert run.figures("attempts", "retries", "recovered_chains", "lost_chains") == (10, 5, 5, 0)


def test_an_abandoned_stream_is_not_the_providers_fault_and_a_dead_one_is(run, provider):
    provider.will(Cut(stall=True), Cut())
    with claude(provider.url).messages.create(**CLAUDE, stream=True) as stream:
        next(stream)
    with pytest.raises(Exception, match=r"(?i)connection"):
        list(claude(provider.url).messages.create(**CLAUDE, stream=True))

    assert run.figures("attempts", "provider_errors", "failures", "unchecked") == (2, 1, 1, 1)


def test_a_stream_that_ends_with_done_and_no_finish_reason_is_healthy(run, provider):
    run.init(send_prompts=False)
    first, _, done = chat(Reply(text="Ordered"), "gpt-4o", stream=True)
    provider.will(Raw(first + done))
    post(provider.url)
    assert run.figures("attempts", "failures", "unchecked") == (1, 0, 0)


def test_verdicts_count_once_even_when_they_follow_the_record(run, provider):
    provider.will(GOOD, WRONG)
    with toolvitals.chain() as c:
        post(provider.url)
        assert run.figures("attempts", "failures") == (1, 0)
        c.reject("No such product")
        post(provider.url, CHAT | {"messages": [{"role": "user", "content": "Try another"}]})
        c.accept()
    toolvitals.flush(60)
    c.grade(True)

    assert run.figures("attempts", "retries", "failures", "recovered_chains", "pass_rate") == (2, 1, 2, 1, 1)


def test_odd_bodies_are_all_counted(run, provider):
    odd = [b"", b"<html>", b"null", b"[]", b'{"choices": NaN}', b'{"choices": "\\ud83d"}', b"\xff\x00", b"[" * 10**5]
    provider.will(*map(Raw, odd))
    for _ in range(len(odd) + 1):
        post(provider.url)
    assert run.figures("attempts") == (len(odd) + 1,)
