"""Synthetic traffic for the benchmarks: six wire formats, 200 series, 60 tools, single calls and agent runs.

About one attempt in ten fails, and most failures are retried with no `chain_id`, so the server must infer the chain.
Nearly half of the attempts belong to runs of 2, 4 or 16 steps, in which one tool result in twenty is an error.
"""

import json
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import msgspec

from tests.ingest.core.formats import wire

Json = dict[str, Any]

_WORDS = [
    "order",
    "parcel",
    "invoice",
    "account",
    "address",
    "refund",
    "delivery",
    "customer",
    "product",
    "price",
    "stock",
    "shop",
    "lamp",
    "chair",
    "table",
    "window",
    "morning",
    "evening",
    "Tuesday",
    "please",
    "check",
    "update",
    "cancel",
    "find",
    "compare",
    "list",
    "the",
    "a",
    "of",
    "for",
    "with",
    "from",
    "and",
    "my",
    "our",
    "next",
    "last",
]
_MODELS = {
    "chat": ("openai", "gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini", "gpt-4.1-nano"),
    "responses": ("openai", "gpt-5", "gpt-5-mini"),
    "anthropic": ("anthropic", "claude-sonnet-4-5", "claude-haiku-4-5"),
    "gemini": ("google", "gemini-2.5-flash"),
    "bedrock": ("aws", "amazon.nova-pro"),
    "ollama": ("ollama", "qwen3"),
}
_FAULTS = ("type", "missing", "enum", "syntax", "empty", "text", "error")
_FAULT_WEIGHTS = (25, 12, 8, 18, 17, 5, 15)
SERIES = 200
FAILURE_SHARE = 0.1
_TOOL_ERROR_SHARE = 0.05


class Route(NamedTuple):
    """One series, and the tools of the app behind it."""

    wire: str
    labels: Json
    tools: Json


def sentence(chance: Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, k=words)).capitalize() + "."


def _schema(chance: Random) -> Json:
    kinds = [
        {"type": "string"},
        {"type": "number"},
        {"type": "boolean"},
        {"type": "array", "items": {"type": "string"}},
        {"anyOf": [{"type": "string"}, {"type": "null"}]},
        {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    ]
    extra = {name: chance.choice(kinds) for name in chance.sample(_WORDS[:16], chance.randint(0, 3))}
    fixed = {"count": {"type": "integer", "minimum": 0}, "mode": {"type": "string", "enum": ["quick", "full"]}}
    described = {name: kind | {"description": sentence(chance, 6)} for name, kind in (fixed | extra).items()}
    return {"type": "object", "properties": described, "required": ["count", "mode"]}


def _value(schema: Json, chance: Random) -> Any:
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if "properties" in schema:
        return {name: _value(part, chance) for name, part in schema["properties"].items()}
    simple = {"integer": chance.randrange(500), "number": chance.randrange(9999) / 100, "boolean": True, "array": ["a"]}
    return simple.get(schema.get("type", ""), sentence(chance, 3))


def routes() -> list[Route]:
    chance = Random(0)
    tools = {f"{verb}_{noun}": _schema(chance) for verb in ("get", "set", "find", "list") for noun in _WORDS[:15]}
    models = [(form, provider, model) for form, (provider, *names) in _MODELS.items() for model in names]
    found = []
    for number in range(SERIES):
        form, provider, model = models[number % len(models)]
        variant = number // len(models)
        labels = {"provider": provider, "model": model, "version": f"{model}-2026-0{variant % 3 + 1}-01"}
        labels |= {"environment": ("production", "staging")[variant // 3 % 2], "region": f"region-{variant // 6}"}
        offered = chance.sample(sorted(tools), chance.choice((1, 2, 3, 3, 4, 6, 12)))
        found.append(Route(form, labels, {name: tools[name] for name in offered}))
    return found


def _call(route: Route, ticket: str, chance: Random, fault: str | None = None) -> tuple[str, str, str]:
    name = chance.choice(list(route.tools))
    arguments = _value(route.tools[name], chance)
    if fault == "missing":
        del arguments["count"]
    arguments |= {"type": {"count": str(arguments.get("count"))}, "enum": {"mode": "Fast"}}.get(fault or "", {})
    text = json.dumps(arguments)
    return f"call_{ticket}{chance.randbytes(6).hex()}", name, f"{text[:-1]},}}" if fault == "syntax" else text


def _scene(route: Route, turns: list[Any], fault: str | None, goes_on: bool, ticket: str, chance: Random) -> wire.Scene:
    scene = wire.Scene(turns, route.tools)
    if fault == "text":
        _, name, arguments = _call(route, ticket, chance)
        scene.text = f'<tool_call>{{"name": "{name}", "arguments": {arguments}}}</tool_call>'
    elif fault is None and not goes_on and (len(turns) > 1 or chance.random() < 0.25):
        scene.text = sentence(chance, chance.randint(5, 40))
    elif fault not in ("empty", "error"):
        fault = "type" if fault == "syntax" and route.wire in wire.PARSED_FORMATS else fault
        scene.calls = [_call(route, ticket, chance, fault), *[_call(route, ticket, chance)] * (chance.random() < 0.1)]
    return scene


def _name_reply(form: str, record: Json, name: str) -> None:
    """Gives the reply an id wherever its provider would. Bedrock and Ollama give none."""
    for event in record.get("chunks") or [record["response"]]:
        reply = event.get("response") or event.get("message") or event
        if form == "gemini":
            reply["responseId"] = name
        elif form == "chat" or (form in ("responses", "anthropic") and "model" in reply):
            reply["id"] = name


def _attempt(route: Route, scene: wire.Scene, fault: str | None, ticket: str, chance: Random) -> Json:
    streamed = chance.random() < 0.1 or (fault == "syntax" and route.wire in ("anthropic", "bedrock"))
    record = msgspec.to_builtins(wire.streamed(route.wire, scene) if streamed else wire.whole(route.wire, scene))
    _name_reply(route.wire, record, f"{chance.randbytes(6).hex()}{ticket}")
    if "model" in record["request"]:
        record["request"]["model"] = route.labels["model"]
    if fault == "error":
        record = {"request": record["request"], "error": {"status": chance.choice((429, 500)), "message": "Try later"}}
    return record | route.labels | {"latency_ms": round(chance.lognormvariate(6.8, 0.6))}


def _result(chance: Random) -> str:
    if chance.random() < _TOOL_ERROR_SHARE:
        return json.dumps({"error": f"ConnectionError: shard {chance.randrange(99)} refused the connection"})
    return sentence(chance, chance.randint(5, 60))


def _run(route: Route, ticket: str, agents: bool, chance: Random) -> Iterator[Json]:
    turns: list[Any] = [("user", f"Ticket {ticket}. {sentence(chance, chance.randint(10, 120))}")]
    for steps_left in range(chance.choices((0, 1, 3, 15), (80, 12, 7, 1))[0] if agents else 0, -1, -1):
        for _ in range(3):
            fault = chance.choices(_FAULTS, _FAULT_WEIGHTS)[0] if chance.random() < FAILURE_SHARE else None
            scene = _scene(route, turns, fault, steps_left > 0, ticket, chance)
            yield _attempt(route, scene, fault, ticket, chance)
            # Frameworks coerce a wrong type and run the call.
            if fault is None or (fault == "type" and steps_left):
                break
            if chance.random() < 0.2:
                return
        else:
            return
        turns = [*turns, ("assistant", scene.calls), *(("tool", call, _result(chance)) for call in scene.calls)]


def runs(seed: int = 1, ticket: str | None = None, *, agents: bool = True) -> Iterator[list[Json]]:
    """The attempts of one run after another, without ids or times. `ticket` goes into its prompt and its ids."""
    chance, everywhere = Random(seed), routes()
    while True:
        yield list(_run(chance.choice(everywhere), ticket or chance.randbytes(6).hex(), agents, chance))


def records(count: int) -> list[Json]:
    return list(islice((record for run in runs() for record in run), count))


def endless_run(route: Route, chance: Random) -> Iterator[Json]:
    """An agent that never gives up, and keeps only its first message and its latest turns."""
    ticket = chance.randbytes(6).hex()
    turns: list[Any] = [("user", f"Ticket {ticket}.")]
    while True:
        fault = chance.choices(_FAULTS, _FAULT_WEIGHTS)[0] if chance.random() < FAILURE_SHARE else None
        scene = _scene(route, turns, fault, True, ticket, chance)
        yield _attempt(route, scene, fault, ticket, chance)
        if fault in (None, "type"):
            turns = [turns[0], ("assistant", scene.calls), *(("tool", call, _result(chance)) for call in scene.calls)]
