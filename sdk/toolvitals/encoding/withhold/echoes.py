"""Takes copies of the prompt out of replies and errors. What the model itself wrote stays, to be judged."""

import re
from typing import Any

from toolvitals._core.sse import DONE
from toolvitals.encoding.withhold.prompts import Withholder, names

MESSAGE_CHARACTERS = 1_000
# Shorter stretches of a message, such as " as part of ", are in any long prompt by chance.
_OVERLAP = 20

_REPLY = names(
    """id object type model model_version provider system_fingerprint service_tier created_at status choices usage
    output output_text incomplete_details role content stop_reason stop_sequence stop_details candidates usage_metadata
    prompt_feedback response_id create_time metrics message response thinking done_reason delta content_block item
    item_id part text arguments refusal name call_id message_start message_stop content_block_start
    content_block_delta content_block_stop x_groq tools tool_choice tool_usage incomplete_content steps outputs step
    event_type created agent"""
)
# Interactions repeats these among a reply's steps.
_INPUT_STEPS = ("user_input", "system_input", "function_result")
# Beside the model's output, these quote or encode its input.
_QUOTES = names(
    """citations citation citations_content annotations grounding_metadata grounding_attributions context
    content_filter_results prompt_logprobs prompt_token_ids"""
)
_ARGUMENTS = names("arguments args input tools")
_ERROR_PARTS = names("error body message detail type code status param original_message original_status_code")
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`]{3,})['"`]""")
_TELLING = re.compile(r"[^\x00-\x7f]{3}|\w+@\w+|\d{6,}")
_PAST_OPENING = re.compile(r"""[:'"`{].*""", re.DOTALL)


def remove(field: str, value: Any, withholder: Withholder) -> Any:
    if field == "error":
        return _error(value, withholder.hidden)
    if isinstance(value, list):
        inputs = [event.get("index") for event in value if _is_object(event) and _is_input(event.get("step"))]
        events = (event for event in value if not (_is_object(event) and event.get("index") in inputs))
        return [event if event == DONE else _reply(event, withholder) for event in events]
    return _reply(value, withholder)


def _reply(reply: Any, withholder: Withholder) -> Any:
    if not isinstance(reply, dict):
        return withholder.opaque(reply)
    kept = {}
    for name, value in reply.items():
        if (
            name in ("error", "errors")
            or name.endswith("Exception")
            or (name in ("message", "code") and not _is_object(value))
        ):
            kept[name] = _error(value, withholder.hidden)
        elif _is_object(value) and (name in ("response", "interaction") or (name == "metadata" and "usage" in value)):
            kept[name] = _reply(value, withholder)
        elif name == "trace" and _is_object(value):
            kept[name] = {"promptRouter": value["promptRouter"]} if "promptRouter" in value else {}
        elif name in _REPLY:
            kept[name] = value if name in _ARGUMENTS else _without_quotes(value)
        elif not isinstance(value, (str, list, dict)):
            kept[name] = value
    return kept


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _is_input(step: Any) -> bool:
    return _is_object(step) and step.get("type") in _INPUT_STEPS


def _without_quotes(value: Any) -> Any:
    if _is_input(value):
        return {"type": value["type"]}
    if isinstance(value, list):
        return [_without_quotes(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: item if name in _ARGUMENTS else _without_quotes(item)
        for name, item in value.items()
        if name not in _QUOTES
    }


def _error(error: Any, hidden: list[str]) -> Any:
    """An error's known parts. The message tells the server the cause, so it stays unless it quotes the prompt."""
    if isinstance(error, str):
        message = error[:MESSAGE_CHARACTERS]
        if not _quotes(message, hidden):
            return message
        opening = _PAST_OPENING.sub("", message)
        return f"{'' if _quotes(opening, hidden) else opening} {Withholder().text(error)}".strip()
    if isinstance(error, list):
        return [_error(item, hidden) for item in error[:10]]
    if not isinstance(error, dict):
        return error
    return {
        name: item if name == "failed_generation" else _error(item, hidden)
        for name, item in error.items()
        if name in _ERROR_PARTS or name in ("failed_generation", "Message")
    }


def _quotes(message: str, hidden: list[str]) -> bool:
    if message.isascii() and message.replace("_", "").isalpha() and message not in hidden:
        return False  # A code, such as rate_limit_exceeded.
    if "\\" in message or any(text.strip() in message for text in hidden if 3 < len(text) < 2 * _OVERLAP):
        return True  # An escaped quotation cannot be compared.
    prompt = "\n".join(hidden)
    stretches = [message[at : at + _OVERLAP] for at in range(0, len(message) - _OVERLAP + 1, 2)]
    return any(stretch in prompt for stretch in _QUOTED.findall(message) + _TELLING.findall(message) + stretches)
