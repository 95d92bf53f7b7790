"""The catalogue of findings. A new kind is an entry here and a check in `judge`; pages and docs are built from it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

Severity = Literal["failure", "warning", "hint"]


def _(text: str) -> str:
    """Marks a text for the dashboard to translate. The SDK shares this module, and has no Django."""
    return text


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    code: str
    # Decides the kind's stored bit, so it never changes and is never reused.
    number: int
    severity: Severity
    title: str
    meaning: str
    advice: str
    # The title of each cause.
    causes: dict[str, str] = field(default_factory=dict)
    # For the causes that call for something else than `advice`.
    cause_advice: dict[str, str] = field(default_factory=dict)

    def advice_for(self, cause: str | None) -> str:
        return self.cause_advice.get(cause or "", self.advice)


class Kind(str, Enum):
    """A kind of finding. It equals its code, and prints as it."""

    number: int
    _entry: CatalogueEntry

    def __new__(cls, entry: Any) -> "Kind":
        kind = str.__new__(cls, entry.code)
        kind._value_, kind.number, kind._entry = entry.code, entry.number, entry
        return kind

    def __str__(self) -> str:
        return str.__str__(self)

    PROVIDER_ERROR = CatalogueEntry(
        "provider_error",
        0,
        "failure",
        _("Provider error"),
        _("The provider gave an error or no reply: an HTTP error, a timeout, an error inside a 200, or a dead stream."),
        _(
            "Retry rate limits, timeouts and server errors with backoff, or fall back to another provider. The others "
            "will fail again until you fix the key or the bill, the tool's schema, the history or the prompt's length."
        ),
        {
            "rate_limit": _("Rate limit"),
            "auth": _("Authentication or billing"),
            "tool_schema": _("Tool schema rejected"),
            "history": _("History rejected"),
            "context_length": _("Prompt too long"),
            "bad_request": _("Bad request"),
            "timeout": _("Timeout"),
            "server": _("Server or connection"),
        },
        {
            "auth": _("Retrying will not help. Check the key, and the account's credit and spending limit."),
            "tool_schema": _(
                "Every request that offers this tool will fail. Fix its definition as the message says, or "
                "stop offering it."
            ),
            "history": _(
                "This conversation will fail again as it is. Send each reply back unchanged, with its reasoning "
                "and signatures, and put each result straight after its call."
            ),
            "context_length": _(
                "Shorten or summarise the history, cap the size of tool results, or use a model with a longer context."
            ),
        },
    )
    REFUSED = CatalogueEntry(
        "refused",
        1,
        "failure",
        _("Refused"),
        _("The model declined to answer, or a content filter stopped the prompt or the reply."),
        _(
            "Do not resend the same prompt. Find what set it off, then reword it or review the provider's filter "
            "settings."
        ),
        {"refusal": _("The model declined"), "content_filter": _("Content filter")},
    )
    EMPTY_RESPONSE = CatalogueEntry(
        "empty_response",
        2,
        "failure",
        _("Empty reply"),
        _("The reply has no call and nothing that a user could see. Reasoning alone counts as empty."),
        _(
            "Retry once with a short nudge, then switch model. If the reasoning used up the tokens, raise the limit or "
            "lower the reasoning effort."
        ),
        {"blank": _("Nothing at all"), "reasoning_only": _("Reasoning only")},
    )
    TRUNCATED = CatalogueEntry(
        "truncated",
        3,
        "failure",
        _("Cut off at the token limit"),
        _("The reply ran into the token limit where a call or JSON was in play, or before it said anything."),
        _("Raise the output limit, or ask for less in one call. Do not repair the JSON: the missing part is gone."),
        {"runaway": _("After runaway repetition")},
        {"runaway": _("Do not raise the output limit: the reply was repeating itself. Lower it, and retry.")},
    )
    MALFORMED_JSON = CatalogueEntry(
        "malformed_json",
        4,
        "failure",
        _("Malformed JSON"),
        _("The arguments or the requested JSON do not parse, or the provider itself reports a malformed call."),
        _(
            "Turn on the provider's strict mode if it has one. Otherwise pass repair=True to the SDK, which runs "
            "json-repair in your app, and send the parser's error back to the model for the rest."
        ),
        {
            "cut_off": _("Cut off"),
            "trailing_comma": _("Trailing comma"),
            "single_quotes": _("Single or curly quotes"),
            "python_literal": _("A Python literal"),
            "comment": _("Comment"),
            "code_fence": _("Code fence"),
            "surrounding_text": _("Text around the JSON"),
            "unescaped_character": _("Unescaped character"),
            "concatenated": _("Objects run together"),
            "unquoted_key": _("Key without quotes"),
            "missing_comma": _("Missing comma"),
            "extra_bracket": _("Extra bracket"),
            "non_finite_number": _("A NaN, Infinity or undefined"),
            "not_json": _("Not JSON at all"),
            "invalid_syntax": _("Invalid syntax"),
            "reported_by_provider": _("Reported by the provider"),
        },
    )
    CALL_IN_TEXT = CatalogueEntry(
        "call_in_text",
        5,
        "failure",
        _("Call written as text"),
        _("The model wrote a call to an offered tool in its text or reasoning, so your app does not see it as a call."),
        _(
            "On your own server, check that the chat template and the tool-call parser suit the model. Through a "
            "gateway, try another upstream host. Keep example calls out of the prompt."
        ),
        {"in_text": _("In the text"), "in_reasoning": _("In the reasoning")},
    )
    MISSING_CALL = CatalogueEntry(
        "missing_call",
        6,
        "failure",
        _("Missing call"),
        _("The request forced a call, or the finish reason announced one, and something else came."),
        _(
            "Check that this model and host honour the tool choice; some ignore it. Count the calls in a reply instead "
            "of trusting its finish reason."
        ),
        {"forced": _("Forced"), "announced": _("Announced"), "other_tool": _("Another tool was called")},
    )
    UNKNOWN_TOOL = CatalogueEntry(
        "unknown_tool",
        7,
        "failure",
        _("Unknown tool"),
        _("The model called a tool that the request did not offer."),
        _(
            "Answer with an error that lists the real tools. Remove old tool names from the prompt and the history. "
            "Stray markup in the name points to the server's parser."
        ),
    )
    BAD_CALL_ID = CatalogueEntry(
        "bad_call_id",
        8,
        "failure",
        _("Bad call id"),
        _("A call has no id, or the id of another call, so its result cannot be matched to it."),
        _("Give each such call a fresh id before you add it to the history, and report the fault to the host."),
        {"missing_id": _("No id"), "repeated_id": _("Repeated id")},
    )
    WRONG_TYPE = CatalogueEntry(
        "wrong_type",
        9,
        "failure",
        _("Wrong type"),
        _(
            "A value has another type than the schema asks for, such as a number in quotes or null for an optional "
            "field."
        ),
        _(
            "Turn on strict mode, or pass repair=True to the SDK, which coerces values where nothing is lost."
            " Allow null in the schema if you accept it."
        ),
    )
    MISSING_REQUIRED = CatalogueEntry(
        "missing_required",
        10,
        "failure",
        _("Missing required field"),
        _("A property that the schema requires is not there."),
        _(
            "Say in the field's description where its value comes from. If the model cannot always know it, make it "
            "optional so that the model need not guess."
        ),
    )
    ENUM_VIOLATION = CatalogueEntry(
        "enum_violation",
        11,
        "failure",
        _("Value not in the list"),
        _("A value is not one of those that the schema allows."),
        _("Name the allowed values in the description, or turn on strict mode. Map frequent near misses in your app."),
    )
    UNEXPECTED_PROPERTY = CatalogueEntry(
        "unexpected_property",
        12,
        "failure",
        _("Unexpected field"),
        _("The model sent a property that a closed schema does not have."),
        _(
            "If it stands in for a real field, rename that field to what the model expects. Otherwise drop it in your "
            "app."
        ),
    )
    CONSTRAINT_VIOLATION = CatalogueEntry(
        "constraint_violation",
        13,
        "failure",
        _("Constraint broken"),
        _("A value has the right type but breaks a rule such as a range, a length or a pattern."),
        _("State the rule in the field's description, as many providers do not enforce it even in strict mode."),
        {
            "minimum": _("Too small"),
            "exclusiveMinimum": _("Not above the bound"),
            "maximum": _("Too large"),
            "exclusiveMaximum": _("Not below the bound"),
            "multipleOf": _("Not a multiple"),
            "minLength": _("Too short"),
            "maxLength": _("Too long"),
            "pattern": _("Does not match the pattern"),
            "minItems": _("Too few items"),
            "maxItems": _("Too many items"),
            "uniqueItems": _("Repeated items"),
            "contains": _("A required item is missing"),
            "unevaluatedItems": _("Unexpected items"),
            "minProperties": _("Too few properties"),
            "maxProperties": _("Too many properties"),
            "propertyNames": _("Invalid property name"),
            "anyOf": _("Fits no alternative"),
            "oneOf": _("Fits several alternatives"),
            "not": _("Ruled out"),
            "schema": _("Too intricate to pin down"),
            "falseSchema": _("No value is allowed"),
        },
    )
    REJECTED_BY_APP = CatalogueEntry(
        "rejected_by_app",
        14,
        "failure",
        _("Rejected by your app"),
        _("Your app reported that it could not use the reply."),
        _("Read the reasons. Move any rule that a schema can express into the schema, where the model can see it."),
    )
    DUPLICATE_CALL = CatalogueEntry(
        "duplicate_call",
        15,
        "warning",
        _("Duplicate call"),
        _("One reply calls the same tool twice with the same arguments."),
        _(
            "Drop the copies before running them, or make the tool safe to repeat. Turning off parallel calls also "
            "helps."
        ),
    )
    CALL_LOOP = CatalogueEntry(
        "call_loop",
        16,
        "warning",
        _("Call loop"),
        _(
            "The model made the same call, or cycle of two or three calls, a third time running, with unchanged "
            "results."
        ),
        _("Cap the repeats in your agent loop, and have the tool's result say what to try instead."),
    )
    BROKEN_HISTORY = CatalogueEntry(
        "broken_history",
        17,
        "warning",
        _("Broken history"),
        _("The request's newest step has a result without its call, a call without its result, or an empty result."),
        _("Trim a call and its result together, and answer every call, even one that failed or was cancelled."),
        {
            "result_without_call": _("Result without its call"),
            "call_without_result": _("Call without its result"),
            "result_out_of_place": _("Result not straight after its call"),
            "empty_result": _("Empty result"),
        },
    )
    TOOL_ERROR = CatalogueEntry(
        "tool_error",
        18,
        "warning",
        _("Tool error"),
        _("One of your tools has just returned an error to the model."),
        _(
            "Look at the tool and what it depends on. If the arguments were at fault, have the error say how to fix "
            "them."
        ),
    )
    RISKY_ARGUMENT = CatalogueEntry(
        "risky_argument",
        19,
        "warning",
        _("Risky argument"),
        _("An argument looks like SQL injection: a condition that is always true, or a quote followed by a comment."),
        _(
            "Bind arguments as parameters and give the tool few rights. Check the conversation for injected "
            "instructions."
        ),
        {"sql_tautology": _("Always-true condition"), "sql_comment": "Quote, then comment"},
    )
    SENSITIVE_CALL = CatalogueEntry(
        "sensitive_call",
        20,
        "warning",
        _("Sensitive call"),
        _("The model called a tool that this project lists as sensitive. Each such call is kept."),
        _("Check that the call was wanted. Ask for confirmation before any action that cannot be undone."),
    )
    NEEDS_REVIEW = CatalogueEntry(
        "needs_review",
        21,
        "warning",
        _("Needs review"),
        _("In its `_metadata`, the model asked for a human review or gave a confidence under the project's floor."),
        _("Send these to a person. If there are too many, look for what the inputs have in common."),
        {"asked_for_review": _("Review asked for"), "low_confidence": _("Low confidence")},
    )
    FORBIDDEN_CALL = CatalogueEntry(
        "forbidden_call",
        22,
        "failure",
        _("Forbidden call"),
        _("The model made a call that the request ruled out, or several where parallel calls are off."),
        _(
            "Check each call against what you allowed before you run it. If this host ignores the setting, leave the "
            "tools that must not be called out of the request."
        ),
        {
            "calls_off": _("Calls were turned off"),
            "not_allowed": _("Not an allowed tool"),
            "parallel_off": _("Parallel calls were turned off"),
        },
    )
    CORRUPTED_ARGUMENT = CatalogueEntry(
        "corrupted_argument",
        23,
        "failure",
        _("Corrupted argument"),
        _(
            "The JSON is valid, but a key or value holds markup from the chat template, or a NUL and digits for a "
            "letter."
        ),
        _("Do not run the call: retry it. On your own server, update the tool-call parser."),
        {"template_markup": _("Template markup"), "nul_escape": _("A NUL and digits for a letter")},
    )
    RUNAWAY_OUTPUT = CatalogueEntry(
        "runaway_output",
        24,
        "failure",
        _("Runaway output"),
        _("The reply ran to its token limit repeating the same short piece of text."),
        _(
            "Do not raise the output limit: that only pays for more repeats. Lower it, and retry. If it recurs, raise "
            "the temperature or the repetition penalty, or try another host."
        ),
        {"repeated_text": _("Repeated text"), "repeated_whitespace": _("Repeated whitespace")},
    )
    SUSPECT_ARGUMENT = CatalogueEntry(
        "suspect_argument",
        25,
        "hint",
        _("Garbled argument"),
        _("A value looks escaped twice, or is a word such as `null` where no value may have been meant."),
        _(
            "Check in the samples whether the value was meant. If not, unescape or drop it in your app, and say in the "
            "field's description how to leave it empty."
        ),
        {
            "html_escaped": _("Escaped as HTML"),
            "escaped_twice": _("Escaped twice"),
            "placeholder": _("A word for no value"),
        },
    )
    LEAKED_MARKUP = CatalogueEntry(
        "leaked_markup",
        26,
        "hint",
        _("Leaked markup"),
        _("The visible text seems to hold a stray end of reasoning, or a tool result that the model wrote itself."),
        _(
            "On your own server, check that the reasoning parser and the stop tokens suit the model. Do not trust a "
            "result that no tool gave."
        ),
        {"reasoning_end": _("End of reasoning"), "invented_result": _("Invented tool result")},
    )
    STALLED_TURN = CatalogueEntry(
        "stalled_turn",
        27,
        "hint",
        _("Stalled turn"),
        _("Tools were offered, and a short reply announces an action, asks nothing and makes no call."),
        _(
            "If your agent stops here, tell the model to go on, or force a call. Say in the prompt that it should act "
            "and not announce."
        ),
    )
    PROMPT_TRUNCATED = CatalogueEntry(
        "prompt_truncated",
        28,
        "hint",
        _("Prompt truncation"),
        _("The provider counted far too few input tokens for the prompt, so it may have dropped part of it."),
        _(
            "Raise the server's context length (`num_ctx` in Ollama), or shorten the prompt yourself so that you "
            "choose what goes."
        ),
    )


CATALOGUE = {kind: kind._entry for kind in Kind}
CAUSES = {cause: title for entry in CATALOGUE.values() for cause, title in entry.causes.items()}

FAILURES = frozenset(kind for kind, entry in CATALOGUE.items() if entry.severity == "failure")
# Hints are warnings too: neither fails an attempt.
WARNINGS = frozenset(Kind) - FAILURES
HINTS = frozenset(kind for kind, entry in CATALOGUE.items() if entry.severity == "hint")
SCHEMA_FAILURES = frozenset(
    {Kind.WRONG_TYPE, Kind.MISSING_REQUIRED, Kind.ENUM_VIOLATION, Kind.UNEXPECTED_PROPERTY, Kind.CONSTRAINT_VIOLATION}
)
