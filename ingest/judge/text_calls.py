"""Calls written as text. Every model family has its own syntax, so this asks where an offered tool's name stands."""

import re
from collections.abc import Iterator
from json import JSONDecoder
from typing import Any

import msgspec

from ingest.exchange import Tool, Toolset
from ingest.formats.values import mapping

_WINDOW = 160
_ARGUMENTS_WINDOW = 2_000
_MENTIONS_PER_TEXT = 400
_MANY_TOOLS = 100

_Q = r"""\\?["'`]?"""
_PREFIX = r"(?:(?:functions?|default_api|tools?)[.:/])?"
_CALLING = r"(?:tool|func|invoke|call|action|mcp|command|execute|工具|函数)"
_ARGUMENTS_KEY = r"(?:(?:tool|action|function)[_ ]?)?(?:arguments?|args|kwargs|parameters?|params|inputs?|参数)"
_FLAGS = re.IGNORECASE | re.DOTALL

# What stands before the name.
_NAME_KEY = re.compile(
    rf"(?<![a-z])(?:name|tool(?:_?name)?|function(?:_?name)?|action|call|recipient|method|command|use|type|工具)"
    rf"(?P<quote>{_Q})\**\s*(?::|=>?|：)\**\s*{_Q}{_PREFIX}\Z",
    _FLAGS,
)
_ATTRIBUTE = re.compile(
    rf"(?:[<\[](?:[^<>\n]*?|\|\w+\|>[^<>\n]*?){_CALLING}[^<>\n]*?|\binvoke name)\s*[=:]\s*{_Q}{_PREFIX}\Z", _FLAGS
)
_RECIPIENT = re.compile(rf"(?:(?<![a-z_])to\s?=|\bfunction=)\s?{_Q}{_PREFIX}\Z", _FLAGS)
_OPENER = re.compile(
    rf"(?P<token><[^<>\n/]*[|｜][^<>\n]*>|<(?!/)[^<>\n]*{_CALLING}[^<>\n]*>|\[(?-i:[A-Z_]*(?:TOOL|CALL|FUNC)[A-Z_]*)\]"
    rf"|✿FUNCTION✿:?|```{_CALLING}\w*|<(?:function|invoke|tool_?call)\s)"
    rf"\s*(?:<\w*name>\s*)?(?:call:|function\s*)?[\[\"']?{_PREFIX}\Z",
    _FLAGS,
)
_CALL_MARKER = re.compile(r"(?:[<\[|｜]|```)\W{0,3}(?:\w+:)?(?:tool|function)[_▁ -]?(?:call|use|request)", _FLAGS)
_RESULT_TAG = re.compile(r"[<\[][^<>\[\n]*(?:result|response|output)[^<>\[\n]*[>\]]?\s*\S*\Z", _FLAGS)
_ILLUSTRATION = re.compile(
    r"(?:\bfor (?:example|instance)|\bexamples?\b|\be\.g\.|\bwould (?:look|be|call|use|send|write)|\blooks? like"
    r"|\byou(?: can| could| would| should| might|'d) (?:call|use|write|invoke|send|run)|\bsuch as|\bsignature|\busage:"
    r"|\bI(?: have|'ve)?(?: already| just)? (?:called|ran|used|tried|invoked)|例如|示例)"
    r"(?:[^.!?]|[.!?]\S)*\Z|\b(?:def|function|fn|func)\s\Z",
    _FLAGS,
)

# What follows it.
_STRIPPED_TOKEN = re.compile(r"(?:json|commentary|code|analysis)\b")
_PROSE = re.compile(r"""["'`]?[.,;!?]?(?:\s+(?!json\b|code\b)[a-zA-Z']+(?![\w=:(])|\s*[(（][^=)]*\))""")
_ARGUMENTS = re.compile(
    rf"(?<![a-z])(?P<key>{_ARGUMENTS_KEY})(?P<quote>{_Q})\**\s*(?::|=>?|：|>)\**\s*(?:```\w*\s*)?", _FLAGS
)
_FIRST_KEY = re.compile(rf"{_Q}\{{\s*{_Q}([\w-]*)")
_DEFINED = re.compile(
    r"""\{\s*(?:["']type["']\s*:\s*["']object["']\s*(?:\}|,\s*["'](?:required|additionalProperties|description)"""
    r"""|,\s*["']properties["']\s*:\s*\{\s*(?:\}|["'][^"']*["']\s*:\s*\{))"""
    r"""|["']properties["']\s*:\s*\{\s*(?:\}|["'][^"']*["']\s*:\s*\{)|["']\$schema"""
    r"""|["'][\w-]+["']\s*:\s*(?:\{\s*["']type["']\s*:\s*)?["'](?:string|integer|number|boolean)\b)""",
    _FLAGS,
)
_DESCRIPTION = re.compile(r"""["']?\s*(?:</\w+>)?[,>]?\s*["'<]?description["']?\s*[:=>]""", _FLAGS)
_KEYWORD_CALL = re.compile(
    r"\(\s*(?:\*\*)?(?:(?P<key>\w+)\s*(?:=(?!=)|:(?=\s*[\"'\d\[{]))\s*(?P<value>.{0,8})|\{)", _FLAGS
)
_POSITIONAL_CALL = re.compile(r"""\((?:\s*["'\d][^\n]*)?\)[\s\]);]*(?:\n|<|\Z)""")
_TYPE_NAME = re.compile(r"(?:str(?:ing)?|int(?:eger)?|float|number|bool(?:ean)?)\b|\.\.\.|…")
_OBJECT = re.compile(
    r"(?P<gap>[\"'`*\]]*\s*(?:json|code|commentary)?[:：,]?\s*(?:with (?:the )?(?:arguments|args|parameters|input):?\s*)?"
    r"(?:```\w*\s*)?)\{"
)
_MARKED = re.compile(r"\[ARGS\]|\[CALL_ID\]|(?::\d+)?\s*<[|｜]|\s*<(?:arg_key|parameter[ =])|:\d+\s*\{|\s*✿ARGS")
_OWN_TAG = re.compile(r"\s*/>|>\s*(?:</[\w.-]+>|\{|<(?P<child>[\w-]+))|\s+(?P<attribute>[\w-]+)=")
_YAML_VALUE = re.compile(r"(?P<key>[\w-]+):[ \t]*(?P<value>\S+)")
_WORD = re.compile(r"\w+", re.ASCII)
_decode_prefix = JSONDecoder(strict=False).raw_decode


class TextCall(msgspec.Struct, gc=False):
    tool: str
    span: tuple[int, int]
    # Written in a call format. The others, such as `name(key=1)`, are also how a model talks about its plans.
    marked_up: bool


def text_calls(text: str, toolset: Toolset) -> Iterator[TextCall]:
    """The first call to each tool, marked up if any is."""
    names = list(toolset.tools)
    if len(names) > _MANY_TOOLS:
        words = set(_WORD.findall(text))
        names = [name for name in names if words.issuperset(_WORD.findall(name))]
    allowed = _MENTIONS_PER_TEXT
    for name in names:
        if name not in text:
            continue
        best = None
        for start in _mentions(text, name):
            if (allowed := allowed - 1) < 0:
                break
            marked_up = _is_call(text, start, toolset.tools[name])
            if marked_up or (marked_up is not None and best is None):
                best = TextCall(name, (start, start + len(name)), marked_up)
            if marked_up:
                break
        if best:
            yield best


def _mentions(text: str, name: str) -> Iterator[int]:
    """Where the name stands whole, and not merely as a word within a sentence."""
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        previous, following = text[start - 1 : start], text[end : end + 1]
        # With special tokens stripped, the words around them are glued to the name.
        starts = not _is_name_part(previous) or text.endswith(("function", "\\n"), 0, start)
        ends = not _is_name_part(following) or _STRIPPED_TOKEN.match(text, end)
        in_sentence = previous == " " and text[start - 2 : start - 1].isalpha() and _is_plain_word(text, end)
        if starts and ends and not in_sentence:
            yield start
        start = text.find(name, end)


def _is_name_part(character: str) -> bool:
    return character in ("_", "-") or (character.isascii() and character.isalnum())


def _is_plain_word(text: str, end: int) -> bool:
    return _PROSE.match(text, end, end + _WINDOW) is not None and not text.startswith((" with ", "("), end)


def _is_call(text: str, start: int, tool: Tool) -> bool | None:
    """True for a call in a call format, False for a bare one, None for a mention."""
    end = start + len(tool.name)
    before, after = text[max(0, start - _WINDOW) : start], text[end : end + _ARGUMENTS_WINDOW]
    if _RESULT_TAG.search(before):
        return None
    found: bool | None = True
    if not (_in_markup(before, after, tool) or _beside_arguments(text, start, before, after, tool)):
        found = False if _is_applied(before, after, tool) else None
    return None if found is None or _is_illustration(text, start, before) else found


def _is_illustration(text: str, start: int, before: str) -> bool:
    if _ILLUSTRATION.search(before):
        return True
    # Inline code in mid-sentence.
    line, rest = before.rpartition("\n")[2], text[start : start + _ARGUMENTS_WINDOW].partition("\n")[0]
    return line.count("`") % 2 == 1 and "```" not in line and len(rest.partition("`")[2].split()) > 1


def _in_markup(before: str, after: str, tool: Tool) -> bool:
    if _MARKED.match(after) and not after.lstrip().startswith(("<|im_end", "<|end", "<|eot", "<｜end", "<|return")):
        return True
    if before.endswith(("<", "<tool:", "<function:", "<functions.")) and (tag := _OWN_TAG.match(after)):
        inner = tag["child"] or tag["attribute"]
        return inner is None or inner in _properties(tool) or re.fullmatch(_ARGUMENTS_KEY, inner) is not None
    if _DESCRIPTION.match(after) and "description" not in _properties(tool):
        return False
    if "=" in before[-24:] and _RECIPIENT.search(before[-40:]):
        return True
    if "<" not in before and "[" not in before and "`" not in before and "✿" not in before and "=" not in before:
        return False
    if _ATTRIBUTE.search(before) and "{" not in before.rpartition("<")[2]:
        return True
    return _OPENER.search(before) is not None and (after[:1] in ("(", "\n") or not _PROSE.match(after))


def _beside_arguments(text: str, start: int, before: str, after: str, tool: Tool) -> bool:
    """The name is the value of a name key, and an arguments key stands next to it."""
    if not (_NAME_KEY.search(before[-50:]) or before.endswith("name>")):
        return False
    described = _DESCRIPTION.match(after) is not None
    following = _ARGUMENTS.search(after, 0, _ARGUMENTS_WINDOW if described else _WINDOW)
    if following and "}" not in after[: following.start()]:
        if described and following["key"].lower().startswith("param"):
            return False
        return _holds_values(after[following.end() :], following, tool)
    earlier = text[max(0, start - _ARGUMENTS_WINDOW) : start]
    if not described and re.search(r"""\}\\?["']?\s*,[^{}]*\Z""", before):
        for key in _ARGUMENTS.finditer(earlier):
            if key["quote"] and _holds_values(earlier[key.end() :], key, tool):
                return True
    if _CALL_MARKER.search(before):
        return not described
    return _is_flat_call(text, tool)


def _holds_values(value: str, key: re.Match[str], tool: Tool) -> bool:
    """Arguments, as against a list or a schema that describes them."""
    if _DEFINED.match(value):
        return False
    if _FIRST_KEY.match(value) or not value:
        return True
    word = key["key"].lower()
    if word.startswith("action") or (key[0].rstrip().endswith(">") and value.startswith("<")):
        return True
    if key["quote"]:
        return not word.startswith("param") and not value.startswith("[") or value.startswith(("[{", "null"))
    pair = _YAML_VALUE.match(value)
    return pair is not None and pair["key"] in _properties(tool) and not _TYPE_NAME.match(pair["value"])


def _is_flat_call(text: str, tool: Tool) -> bool:
    """The whole reply is one object: the name beside nothing but the tool's own parameters."""
    whole = mapping(_json_at(text.strip().removeprefix("```json").lstrip("`[ \n")))
    others = [key for key, value in whole.items() if value != tool.name]
    if len(others) == len(whole) or (not others and _properties(tool)):
        return False
    return all(key in _properties(tool) for key in others)


def _is_applied(before: str, after: str, tool: Tool) -> bool:
    """The name is followed by its arguments, as in `name(key=1)` or `name{"key": 1}`."""
    if call := _KEYWORD_CALL.match(after):
        known = call["key"] is None or call["key"] in _properties(tool) or not before.endswith(".")
        foreign = before.endswith(".") and not re.search(r"(?:functions?|api|tools?)\.\Z", before)
        return known and not foreign and not _TYPE_NAME.match(call["value"] or "")
    if _POSITIONAL_CALL.match(after):
        opening = before.rpartition("\n")[2].strip()
        alone = not before.strip("[ \n") and not after.partition(")")[2].strip("] \n")
        return alone or opening.endswith("default_api.") or (opening == "" and not after.startswith("()"))
    if not (opened := _OBJECT.match(after)):
        return False
    written = after[opened.end() - 1 :]
    if _DEFINED.match(written):
        return False
    if not opened["gap"]:
        return True
    value, allowed = _json_at(written), _properties(tool)
    if type(value) is not dict:
        first = _FIRST_KEY.match(written)
        return first is not None and first[1] in allowed
    # A quoted result has keys of its own, beyond the parameters.
    return all(key in allowed or key == "arguments" for key in value) and bool(value or not allowed)


def _properties(tool: Tool) -> dict[str, Any]:
    return mapping(mapping(tool.schema).get("properties"))


def _json_at(text: str) -> Any:
    try:
        return _decode_prefix(text[: 10 * _ARGUMENTS_WINDOW])[0]
    except (ValueError, RecursionError):
        return None
