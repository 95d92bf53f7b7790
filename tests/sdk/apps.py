"""Small apps on the real packages, each with the provider's script and the number of retries that it causes."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import anthropic
import httpx
import instructor
import ollama
import openai
import pydantic
import requests
import tenacity
import urllib3
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.output import ToolOutput
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.sdk.clients import (
    CHAT,
    CLAUDE,
    CONVERSE,
    GEMINI,
    KEY,
    MESSAGES,
    PROMPT,
    RESPONSES,
    bedrock,
    claude,
    gemini,
    gpt,
)
from tests.sdk.loopback import BROKEN, GOOD, WRONG, Cut
from tests.sdk.wire import TOOL, Reply

EMPTY = Reply()
DONE = Reply(text="The order is placed.")


class Order(pydantic.BaseModel):
    total: float


@dataclass(frozen=True)
class App:
    name: str
    run: Callable
    script: tuple
    retries: int
    # Whether the retries are the client's own, which share a call id.
    one_call: bool = False

    def play(self, provider):
        provider.will(*self.script)
        result = self.run(provider.url)
        if asyncio.iscoroutine(result):
            asyncio.run(result)
        assert len(provider.received) == len(self.script)


def client_retry(name, run, script=(500, GOOD)):
    return App(name, run, script, len(script) - 1, one_call=True)


def app_retry(name, run, *script):
    return App(name, run, script, len(script) - 1)


async def openai_async(url, stream=False, http_client=lambda: None):
    async with gpt(url, openai.AsyncOpenAI, http_client=http_client()) as client:
        reply = await client.chat.completions.create(**CHAT, stream=stream)
        return [chunk async for chunk in reply] if stream else reply


async def anthropic_async(url, http_client=lambda: None):
    client = claude(url, anthropic.AsyncAnthropic, http_client=http_client())
    async with client, client.messages.stream(**CLAUDE) as stream:
        return await stream.get_final_message()


def gemini_sync(url, stream=False):
    with gemini(url) as client:
        models = client.models
        return list(models.generate_content_stream(**GEMINI)) if stream else models.generate_content(**GEMINI)


async def gemini_async(url, stream=False):
    async with gemini(url).aio as client:
        if stream:
            return [chunk async for chunk in await client.models.generate_content_stream(**GEMINI)]
        return await client.models.generate_content(**GEMINI)


def requests_with_retry(url):
    with requests.Session() as session:
        retry = urllib3.Retry(total=3, allowed_methods=None, status_forcelist=[503])
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
        return session.post(f"{url}/v1/chat/completions", json=CHAT)


def retrying(function):
    return tenacity.retry(stop=tenacity.stop_after_attempt(4))(function)


@retrying
async def ollama_async(url):
    async with ollama.AsyncClient(url) as client:
        return [part async for part in await client.chat(**CHAT, stream=True)]


def once(url):
    return gpt(url, max_retries=0).chat.completions.create(**CHAT)


def in_a_new_pool(url):
    with ThreadPoolExecutor() as pool:
        return pool.submit(once, url).result()


@retrying
async def in_a_new_task(url):
    async with gpt(url, openai.AsyncOpenAI, max_retries=0) as client:
        return await asyncio.create_task(client.chat.completions.create(**CHAT))


def fallback_by_hand(url):
    with contextlib.suppress(openai.APIError):
        return once(url)
    return gpt(url).chat.completions.create(**CHAT | {"model": "gpt-4o-mini"})


def lang_gpt(url, model="gpt-4o", max_retries=0):
    chat = ChatOpenAI(model=model, api_key=KEY, base_url=f"{url}/v1", max_retries=max_retries)
    return chat.with_structured_output(Order, method="function_calling")


def lang_claude(url, max_retries=0):
    chat = ChatAnthropic(model="claude-test", api_key=KEY, base_url=url, max_retries=max_retries, max_tokens=500)
    return chat.bind_tools([Order])


def lang_retry(url):
    return lang_gpt(url).with_retry(wait_exponential_jitter=False)


def extract(client, **options):
    return client.create(response_model=Order, messages=list(MESSAGES), **options)


async def instructor_async(url):
    async with gpt(url, openai.AsyncOpenAI) as client:
        return await extract(instructor.from_openai(client), model="gpt-4o")


def ai_gpt(url, name="gpt-4o", kind=OpenAIChatModel):
    return kind(name, provider=OpenAIProvider(openai_client=gpt(url, openai.AsyncOpenAI, max_retries=0)))


AI_MODELS = {
    "chat": ai_gpt,
    "responses": lambda url: ai_gpt(url, kind=OpenAIResponsesModel),
    "anthropic": lambda url: AnthropicModel("claude-test", provider=AnthropicProvider(api_key=KEY, base_url=url)),
    "gemini": lambda url: GoogleModel("gemini-test", provider=GoogleProvider(api_key=KEY, base_url=url)),
    "bedrock": lambda url: BedrockConverseModel(
        CONVERSE["modelId"], provider=BedrockProvider(bedrock_client=bedrock(url))
    ),
}


def ai_agent(model):
    return Agent(model, output_type=ToolOutput(Order, name=TOOL), retries=3, instructions="Serve Wilhelmina well")


def ai_steps(model):
    agent = Agent(model)

    @agent.tool_plain(name=TOOL)
    def order(total: float) -> str:
        return f"Charged Wilhelmina {total}"

    return agent.run(PROMPT)


APPS = [
    client_retry("openai", lambda url: gpt(url).chat.completions.create(**CHAT), (429, 500, GOOD)),
    client_retry("openai-streamed", lambda url: list(gpt(url).chat.completions.create(**CHAT, stream=True))),
    client_retry("openai-cut-off", lambda url: gpt(url).chat.completions.create(**CHAT), (Cut(None), GOOD)),
    client_retry("openai-responses", lambda url: list(gpt(url).responses.create(**RESPONSES, stream=True))),
    client_retry("openai-httpx", lambda url: gpt(url, http_client=httpx.Client()).chat.completions.create(**CHAT)),
    client_retry("openai-async", openai_async),
    client_retry("openai-async-streamed", lambda url: openai_async(url, True)),
    client_retry("openai-aiohttp", lambda url: openai_async(url, False, openai.DefaultAioHttpClient)),
    client_retry("openai-aiohttp-streamed", lambda url: openai_async(url, True, openai.DefaultAioHttpClient)),
    client_retry("anthropic", lambda url: claude(url).messages.create(**CLAUDE), (529, 429, GOOD)),
    client_retry("anthropic-async-streamed", anthropic_async),
    client_retry("anthropic-aiohttp", lambda url: anthropic_async(url, anthropic.DefaultAioHttpClient)),
    client_retry("gemini", gemini_sync, (503, 429, GOOD)),
    client_retry("gemini-streamed", lambda url: gemini_sync(url, True)),
    client_retry("gemini-aiohttp", gemini_async),
    client_retry("gemini-aiohttp-streamed", lambda url: gemini_async(url, True)),
    client_retry("boto3", lambda url: bedrock(url).converse(**CONVERSE)),
    client_retry("boto3-streamed", lambda url: list(bedrock(url).converse_stream(**CONVERSE)["stream"])),
    client_retry("requests", requests_with_retry, (503, 503, GOOD)),
    client_retry("langchain-openai", lambda url: lang_gpt(url, max_retries=2).invoke(PROMPT)),
    client_retry("langchain-anthropic", lambda url: list(lang_claude(url, max_retries=2).stream(PROMPT))),
    app_retry("ollama", retrying(lambda url: ollama.Client(url).chat(**CHAT)), 500, GOOD),
    app_retry("ollama-async-streamed", ollama_async, 500, Cut(), GOOD),
    app_retry("tenacity-across-threads", retrying(in_a_new_pool), 500, 500, GOOD),
    app_retry("tenacity-across-tasks", in_a_new_task, 500, 500, GOOD),
    app_retry("tenacity-across-loops", retrying(lambda url: asyncio.run(in_a_new_task.__wrapped__(url))), 500, GOOD),
    app_retry("fallback-by-hand", fallback_by_hand, 500, GOOD),
    app_retry("langchain-retry", lambda url: lang_retry(url).invoke(PROMPT), WRONG, 500, GOOD),
    app_retry("langchain-retry-async", lambda url: lang_retry(url).ainvoke(PROMPT), WRONG, 500, GOOD),
    app_retry(
        "langchain-fallback",
        lambda url: lang_gpt(url).with_fallbacks([lang_gpt(url, "gpt-4o-mini")]).ainvoke(PROMPT),
        500,
        GOOD,
    ),
    app_retry(
        "instructor", lambda url: extract(instructor.from_openai(gpt(url)), model="gpt-4o"), BROKEN, 500, WRONG, GOOD
    ),
    app_retry("instructor-empty", lambda url: extract(instructor.from_openai(gpt(url)), model="gpt-4o"), EMPTY, GOOD),
    app_retry("instructor-async", instructor_async, WRONG, GOOD),
    app_retry(
        "instructor-json-mode",
        lambda url: extract(instructor.from_openai(gpt(url), mode=instructor.Mode.JSON), model="gpt-4o"),
        Reply(text=BROKEN),
        Reply(text=GOOD),
    ),
    app_retry(
        "instructor-anthropic",
        lambda url: extract(instructor.from_anthropic(claude(url)), model="claude-test", max_tokens=500),
        WRONG,
        GOOD,
    ),
    app_retry("pydantic-ai-bad-json", lambda url: ai_agent(ai_gpt(url)).run(PROMPT), BROKEN, WRONG, GOOD),
    app_retry("pydantic-ai-empty", lambda url: ai_agent(ai_gpt(url)).run(PROMPT), EMPTY, GOOD),
    app_retry(
        "pydantic-ai-fallback",
        lambda url: ai_agent(FallbackModel(ai_gpt(url), ai_gpt(url, "gpt-4o-mini"))).run(PROMPT),
        500,
        GOOD,
    ),
    app_retry(
        "pydantic-ai-fallback-to-anthropic",
        lambda url: ai_agent(FallbackModel(ai_gpt(url), AI_MODELS["anthropic"](url))).run(PROMPT),
        500,
        GOOD,
    ),
    *(
        app_retry(f"pydantic-ai-{name}", lambda url, model=model: ai_agent(model(url)).run(PROMPT), WRONG, WRONG, GOOD)
        for name, model in AI_MODELS.items()
    ),
    *(
        App(f"agent-steps-{name}", lambda url, model=model: ai_steps(model(url)), (GOOD, '{"total": 5}', DONE), 0)
        for name, model in AI_MODELS.items()
    ),
]
