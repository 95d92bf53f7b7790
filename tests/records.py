"""Small Chat Completions records for tests."""

GOOD = '{"total": 399}'
BROKEN = '{"total": 399,}'
STRING = '{"total": "399"}'
ORDER = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def chat(name, arguments=GOOD, *, served="gpt-4o-2024-08-06", asked="gpt-4o", prompt=None, schema=ORDER, **fields):
    """`arguments=None` gives an empty reply. The prompt is the record's own unless one is given."""
    message = {"role": "assistant", "content": ""}
    if arguments is not None:
        call = {"id": f"call_{name}", "type": "function", "function": {"name": "create_order", "arguments": arguments}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    messages = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt or f"Order {name}"}]
    tools = [{"type": "function", "function": {"name": "create_order", "parameters": schema}}]
    response = {
        "model": served,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if arguments is None else "tool_calls"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20},
    }
    return {
        "id": name,
        "request": {"model": asked, "messages": messages, "tools": tools},
        "response": response,
    } | fields


def error(name, status=429, **fields):
    record = chat(name, **fields)
    del record["response"]
    return record | {"error": {"status": status, "message": "Try later"}}
