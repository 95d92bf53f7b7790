"""Real agent frameworks, the SDK and a real server: the figures equal what happened in the app."""

import asyncio
import contextlib
import itertools
import json

import pytest

import toolvitals
from tests.sdk import frameworks
from tests.sdk.loopback import GOOD, Provider
from tests.sdk.wire import TOOL, Reply

FRAMEWORKS = ("openai_agents", "langgraph", "pydantic_ai", "mcp")
MODES = ("plain", "decorated", "withheld")
# The arguments of the model's calls, and the figures that are not 0.
STORIES = {
    "healthy": ([GOOD, '{"total": 5}'], {"attempts": 3, "executions": 2}),
    "crash": ([json.dumps({"total": frameworks.UNPAYABLE})], {"attempts": 2, "executions": 1, "execution_errors": 1}),
    "coerced": (['{"total": "399"}', '{"total": 5}'], {"attempts": 3, "executions": 2, "failures": 1, "handled": 1}),
    "refused": (["{}", GOOD], {"attempts": 3, "executions": 1, "failures": 1, "retries": 1, "recovered_chains": 1}),
}
FIGURES = ("executions", "execution_errors", "failures", "handled", "retries", "recovered_chains", "lost_chains")
CASES = [case for case in itertools.product(FRAMEWORKS, STORIES, MODES) if case[::2] != ("mcp", "decorated")]


def play(framework, story, mode, mcp_url):
    function = toolvitals.tool(TOOL)(frameworks.order) if mode == "decorated" else frameworks.order
    with Provider() as provider, contextlib.suppress(frameworks.PaymentsDown):
        provider.will(*STORIES[story][0], Reply(text="That is all for this order."))
        if framework == "mcp":
            asyncio.run(frameworks.openai_agents_with_mcp(provider.url, mcp_url))
        else:
            asyncio.run(getattr(frameworks, framework)(provider.url, function))


@pytest.fixture(scope="module")
def played(server):
    """Every case's figures. They are played together, to wait for the rollups only once."""
    shop = server.project("Frameworks")
    with frameworks.serving_mcp() as mcp_url:
        for framework, story, mode in CASES:
            toolvitals.init(shop.url, shop.key, release=f"{framework} {story} {mode}", send_prompts=mode != "withheld")
            play(framework, story, mode, mcp_url)
    assert toolvitals.flush(60)
    return {row["release"]: row for row in shop.metrics(group_by="release")}


@pytest.mark.parametrize(("framework", "story", "mode"), CASES)
def test_the_figures_are_what_happened_in_the_app(played, framework, story, mode):
    expected = dict.fromkeys(FIGURES, 0) | {"runs": 1} | STORIES[story][1]
    if story == "crash" and framework in ("langgraph", "pydantic_ai"):
        # The exception ends the run, so no request tells of it.
        seen = int(mode == "decorated")
        expected |= {"attempts": 1, "executions": seen, "execution_errors": seen}
    row = played[f"{framework} {story} {mode}"]
    assert {name: row[name] for name in expected} == expected
