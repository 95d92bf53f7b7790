"""A model's reply in each wire format, whole or as the frames of a stream."""

import itertools
import json
import struct
import zlib
from dataclasses import dataclass, field

TOOL = "Order"
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Reply:
    """A call with these arguments, else this text."""

    arguments: str | None = None
    text: str = ""
    call_id: str = field(default_factory=lambda: f"call_{next(_numbers)}", init=False)


def sse(events, named=False):
    heads = [f"event: {event['type']}\n" if named else "" for event in events]
    return [f"{head}data: {json.dumps(event)}\n\n".encode() for head, event in zip(heads, events, strict=True)]


def chat(reply, model, stream):
    message = {"role": "assistant", "content": reply.text}
    if reply.arguments is not None:
        function = {"name": TOOL, "arguments": reply.arguments}
        message["tool_calls"] = [{"index": 0, "id": reply.call_id, "type": "function", "function": function}]
    head = {"id": f"chatcmpl-{reply.call_id}", "model": model, "created": 1, "object": "chat.completion"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    end = {"index": 0, "finish_reason": "stop" if reply.arguments is None else "tool_calls"}
    if not stream:
        return head | {"choices": [end | {"message": message}], "usage": usage}
    head["object"] = "chat.completion.chunk"
    first = head | {"choices": [{"index": 0, "delta": message}]}
    return [*sse([first, head | {"choices": [end | {"delta": {}}], "usage": usage}]), b"data: [DONE]\n\n"]


def responses(reply, model, stream, **echoed):
    item = {"type": "function_call", "id": "fc_1", "call_id": reply.call_id, "name": TOOL, "arguments": reply.arguments}
    if reply.arguments is None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    head = {"id": f"resp_{reply.call_id}", "object": "response", "created_at": 1, "model": model, **echoed}
    body = head | {"status": "completed", "output": [item], "usage": usage}
    if not stream:
        return body
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": body},
    ]
    return sse(events, named=True)


def anthropic(reply, model, stream):
    called = reply.arguments is not None
    block = {"type": "tool_use", "id": reply.call_id, "name": TOOL, "input": {}} if called else {"type": "text"}
    usage = {"input_tokens": 100, "output_tokens": 20}
    head = {"id": f"msg_{reply.call_id}", "type": "message", "role": "assistant", "model": model, "usage": usage}
    stop = {"stop_reason": "tool_use" if called else "end_turn"}
    if not stream:
        block |= {"input": json.loads(reply.arguments)} if called else {"text": reply.text}
        return head | stop | {"content": [block]}
    delta = {"type": "input_json_delta", "partial_json": reply.arguments}
    if not called:
        block, delta = block | {"text": ""}, {"type": "text_delta", "text": reply.text}
    events = [
        {"type": "message_start", "message": head | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]
    return sse(events, named=True)


def gemini(reply, model, stream):
    part = {"text": reply.text}
    if reply.arguments is not None:
        part = {"functionCall": {"name": TOOL, "args": json.loads(reply.arguments)}}
    candidate = {"content": {"role": "model", "parts": [part]}}
    usage = {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20}, "modelVersion": model}
    if not stream:
        return {"candidates": [candidate | {"finishReason": "STOP"}], **usage}
    end = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    return sse([{"candidates": [candidate], "modelVersion": model}, {"candidates": [end], **usage}])


def amazon_frame(name, payload, kind="event"):
    headers = b"".join(
        bytes([len(key)]) + key.encode() + b"\x07" + struct.pack(">H", len(value)) + value.encode()
        for key, value in [(f":{kind}-type", name), (":message-type", kind)]
    )
    body = json.dumps(payload | {"p": "abcd"}).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def bedrock(reply, model, stream):
    called = reply.arguments is not None
    use = {"toolUseId": reply.call_id, "name": TOOL}
    stop = {"stopReason": "tool_use" if called else "end_turn"}
    end = {"usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}, "metrics": {"latencyMs": 1}}
    if not stream:
        block = {"toolUse": use | {"input": json.loads(reply.arguments)}} if called else {"text": reply.text}
        return {"output": {"message": {"role": "assistant", "content": [block]}}, **stop, **end}
    first = {"contentBlockIndex": 0}
    delta = {"toolUse": {"input": reply.arguments}} if called else {"text": reply.text}
    return [
        amazon_frame("messageStart", {"role": "assistant"}),
        *([amazon_frame("contentBlockStart", first | {"start": {"toolUse": use}})] if called else []),
        amazon_frame("contentBlockDelta", first | {"delta": delta}),
        amazon_frame("contentBlockStop", first),
        amazon_frame("messageStop", stop),
        amazon_frame("metadata", end),
    ]


def ollama(reply, model, stream):
    message = {"role": "assistant", "content": reply.text}
    if reply.arguments is not None:
        message["tool_calls"] = [{"function": {"name": TOOL, "arguments": json.loads(reply.arguments)}}]
    end = {"model": model, "done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20}
    if not stream:
        return end | {"message": message}
    events = [{"model": model, "message": message, "done": False}, end | {"message": {"role": "assistant"}}]
    return [json.dumps(event).encode() + b"\n" for event in events]


def render(reply, path, request):
    """The content type and the frames that answer this request."""
    path = path.partition("?")[0]
    model = request.get("model") or path.rpartition("/")[2].partition(":")[0]
    stream = bool(request.get("stream")) or "stream" in path
    write, stream_type = chat, "text/event-stream"
    if "/converse" in path:
        write, stream_type = bedrock, "application/vnd.amazon.eventstream"
    elif path.endswith("/api/chat"):
        write, stream_type = ollama, "application/x-ndjson"
    elif path.endswith("/messages"):
        write = anthropic
    elif path.endswith("enerateContent"):
        write = gemini
    if path.endswith("/responses"):
        echoed = {name: request[name] for name in ("instructions", "tools", "metadata") if name in request}
        body = responses(reply, model, stream, **echoed)
    else:
        body = write(reply, model, stream)
    return (stream_type, body) if stream else ("application/json", [json.dumps(body).encode()])
