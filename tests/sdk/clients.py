"""The real client packages, pointed at a mock with dummy credentials."""

import anthropic
import boto3
import httpx2
import openai
from botocore.config import Config
from google import genai
from google.genai import types

from tests.sdk.wire import TOOL

KEY = "provider-secret-key"
PROMPT = "Order the lilac umbrella for Wilhelmina"
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}
MESSAGES = [{"role": "user", "content": PROMPT}]

CHAT = {
    "model": "gpt-4o",
    "messages": MESSAGES,
    "tools": [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}],
}
RESPONSES = {"model": "gpt-4o", "input": PROMPT, "tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}]}
CLAUDE = {
    "model": "claude-test",
    "max_tokens": 500,
    "messages": MESSAGES,
    "tools": [{"name": TOOL, "input_schema": SCHEMA}],
}
GEMINI = {
    "model": "gemini-test",
    "contents": PROMPT,
    "config": {"tools": [{"function_declarations": [{"name": TOOL, "parameters_json_schema": SCHEMA}]}]},
}
CONVERSE = {
    "modelId": "us.amazon.nova-pro-v1:0",
    "messages": [{"role": "user", "content": [{"text": PROMPT}]}],
    "toolConfig": {"tools": [{"toolSpec": {"name": TOOL, "inputSchema": {"json": SCHEMA}}}]},
}


def gpt(url, kind=openai.OpenAI, **options):
    return kind(api_key=KEY, base_url=f"{url}/v1", **options)


def claude(url, kind=anthropic.Anthropic, **options):
    return kind(api_key=KEY, base_url=url, **options)


def gemini(url, attempts=3, **options):
    retries = types.HttpRetryOptions(attempts=attempts, initial_delay=0.001, max_delay=0.001, jitter=0.001)
    return genai.Client(api_key=KEY, http_options=types.HttpOptions(base_url=url, retry_options=retries, **options))


def bedrock(url, **config):
    session = boto3.Session("AKIADUMMYDUMMYDUMMY", KEY, region_name="us-east-1")
    return session.client("bedrock-runtime", endpoint_url=url, config=Config(**config))


def post(url, body=CHAT, path="/v1/chat/completions", **options):
    return httpx2.post(url + path, json=body, verify=False, **options)  # Loading certificates is slow.
