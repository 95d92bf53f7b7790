"""Errors written as text: how they begin, and where their type and message are."""

import re
from typing import NamedTuple

UNTYPED = "Error"
TIMEOUT = "TimeoutError"
# The type of a refusal that a person or a policy gave. The tool never ran, however good the call was.
DECLINED = "Declined"

_OPENING_LENGTH = 300
# How much of an error's text is read, from each end.
_READ_LENGTH = 2_000


class ResultError(NamedTuple):
    # Its words are those of a framework that turned down bad arguments or an unknown tool. A tool's own check of
    # what it fetched can read the same, so this settles nothing about a call that was valid.
    refusal: bool
    type: str
    # As the tool wrote it, so it may hold secrets: mask it, then `fold` it. It is empty if it was withheld.
    message: str


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_NAME = r"""[`'"]?[\w.:/-]{1,130}(?:\(\))?[`'"]?"""
_TOOL = r"(?:the )?(?:requested )?(?:mcp )?(?:tool|function)(?: call)?"
_CALL = rf"{_TOOL}(?: {_NAME}(?: with id \S{{1,200}})?)?"
_CLASS = r"(?-i:\b(?:[a-z_]\w{0,30}\.){0,6}((?:[A-Z]\w{0,60})?(?:Error|Exception)|[A-Z]\w{1,30}(?:Timeout|Expired)))"
_RUNNING = r"(?:execut|invok|call|runn|us|process)ing"

_REFUSAL = _any_of(
    r"\d+ validation errors?(?: for |:)",
    rf"{_NAME} (?:missing \d+ required|got an unexpected keyword|got multiple values for|takes \d+ positional)",
    r"(?:missing|received|got) (?:an? )?(?:required|unexpected|mandatory) (?:argument|parameter)",
    r"(?:invalid|malformed) (?:json |tool |function )?(?:arguments|args|parameters|params|input) (?:for|to|passed)\b",
    r"invalid (?:native )?(?:json |tool |function )(?:call|arguments|input|name)",
    rf"(?:{_TOOL} (?:{_NAME} )?)?(?:input|arguments?|parameters?) (?:validation|parsing) (?:failed|error)",
    r"(?:\w{1,20} )?(?:input|arguments?|parameters?) (?:json |schema )?validation (?:failed|error):",
    rf"{_TOOL} validation failed",
    rf"(?:{_TOOL}|{_CALL} could not be executed\W+?) arguments (?:are|were) (?:malformed|invalid)",
    r"validation failed for (?:input|tool|function)",
    r"(?:failed to|could not|unable to) (?:parse|decode|validate) (?:the )?(?:tool |function )?(?:call )?arguments",
    r"received tool input did not match",
    rf"argument {_NAME} (?:is required|has type )",
    r"there are `\d+` tool call arguments required",
    r"(?:(?:the )?model (?:tried to call|called) (?:an? )?)?"
    rf"(?:unknown|no such|unavailable) (?:tool|function)(?: name| available)?(?::| {_NAME}(?:[,.]|$))",
    rf"{_TOOL}(?: with name)?(?: {_NAME})? (?:was |is )?(?:not (?:found|registered|defined|part of)|does ?n.?t exist)",
    rf"{_NAME} is not a valid tool",
    r"(?:there is )?no tool (?:named|called|with (?:that|the) name)|cannot find the (?:tool|function) named",
    rf"you tried to use the tool {_NAME}, but|the selected tool {_NAME}s tool use was incomplete",
)
_DECLINED = re.compile(
    rf"(?:error: )?{_CALL}(?: execution| invocation| use)? (?:was |has been )?"
    r"(?:not approved|not executed - |denied|blocked because|(?:rejected|declined|cancell?ed) by (?:the )?user"
    # A framework closes with these the calls that an earlier turn left open.
    r"|cancell?ed - another message|interrupted before a result|did not complete - no result was recorded)"
    rf"|(?:the )?user (?:rejected|denied|declined|doesn.t want to proceed with) (?:this )?{_TOOL}"
    r"|tool call limit (?:exceeded|reached)|execution stopped before this tool|multiple handoffs detected"
    r"|output (?:tool )?not used (?:-|as the final)"
    # instructor and LangChain ask again for an answer with these, and run no tool at all.
    r"|validation error(?:\(s\))? found:\n|error: (?:failed to parse|model incorrectly returned multiple) structured",
    re.IGNORECASE,
)
# Said only within an error, and never as its opening.
_REFUSAL_WITHIN = _any_of(
    r"(?:InvalidTool(?:Input|Arguments)|NoSuchTool|InputValidation|ToolInputParsing|ToolNotFound)(?:Error|Exception)",
    r"mandatory input parameters|: field required|MCP error -32602|invalid json input for tool|action input is not",
    r"""["']type["']: ?["']\w+["'],\s*["']loc["']""",
    r"^(?:error: )?expecting (?:property name|'.' delimiter)",
)
# Openings that speak of running a tool. What follows them may be of any length.
_TOOL_FAILED = _any_of(
    rf"(?:i encountered )?(?:an? )?(?:unexpected )?(?:error|exception)(?: occurred| was raised)?"
    rf"(?: while| when| during| in)? (?:{_RUNNING}|trying to (?:use|run|call)|(?:tool|function) (?:execution|call))\b",
    rf"(?:failed to|unable to|could not) (?:invoke|execute|call|run) {_TOOL}",
    rf"(?:{_TOOL}(?: {_NAME})?|(?:invoking |calling )?`[\w.-]+(?:\(\))?`)(?: execution| invocation| usage)? "
    r"(?:has )?(?:failed|errored|crashed|raised|threw|timed out|returned an error|did not return a result)\b",
    rf"(?:{_TOOL}(?: {_NAME})?(?: execution| invocation)?|execution) error(?=:| in )",
    rf"error (?:in|from) {_TOOL}",
    rf"{_NAME} (?:raised|threw) (?:an? )?{_CLASS}",
    r"\[tool[_ ]error\]|tool_error:",
    r"<tool_use_error>|MCP error -?\d|工具(?:调用|执行)(?:失败|出错)",
)
# Not any word: "Standard error:" and "Last error:" are data.
_KIND = "tool|toolset|system|api|http|network|connection|server|internal|fatal|unexpected|database|sql|request|timeout"
# What the JSON parsers of Python and JavaScript say.
_NOT_JSON = _any_of(
    r"(?:expect|unexpected|unterminated|invalid|illegal|bad|extra)[^\n]{0,70}"
    r"(?:: line \d+ column \d+ \(char \d+\)| JSON at position \d)",
    r"unexpected (?:end of JSON input|token [^\n]{0,60} is not valid JSON)",
)
# Openings that a log or a page about errors may have too.
_FAILED = _any_of(
    rf"(?:\[error\]|<error>|错误[:：]|(?:(?:{_KIND}) )?(?:error|exception|failed(?!\W+\d))"
    rf"(?: \(?\d{{3}}\)?| \[\w+\]|\*\*)?(?::|!| - ))"
    r"(?!\s*(?:none|null|no|false|n/a|[.± ]*\d[\d.±% ]*)\s*(?:[,\n]|$))",
    rf"(?!error:|exception:){_CLASS}(?::|\(| - |$)",
    r"(?:error|failed|(?:internal )?server error)\.?$",
    r"traceback \(most recent call last\)",
    r"(?:there was |i encountered )?an? (?:unexpected |internal |unknown )?(?:error|exception)(?: occurred|:| while)",
    r"(?-i:Error (?:while )?(?!handling|logging|reporting|tracking|monitoring|correcting)[a-z]{2,15}ing )[^\n]{0,100}:",
    r"failed to \w|(?:unable to|could not|cannot) (?:connect|reach)|something went wrong",
    r"(?:the )?(?:request |operation |execution |connection |call )?timed out\b",
    # What common libraries' exceptions say, for frameworks that send nothing but the message.
    r"\[(?:Errno|WinError) -?\d+\]|(?:connect|read|getaddrinfo) (?-i:E[A-Z_]{4,})|connection (?:refused|reset)",
    r"HTTPS?ConnectionPool\(|[45]\d\d (?:Client|Server) Error:|(?:Client|Server) error '[45]\d\d |HTTP Error [45]\d\d",
    r"request failed with status|all connection attempts failed|fetch failed$",
    r"(?:the|this) operation was aborted",
    _NOT_JSON,
    r"'\w+' object (?:has no attribute|is not \w+able)|cannot read propert(?:y|ies) of ",
)

_OPENS_AS_TOOL_FAILURE = re.compile(_any_of(_TOOL_FAILED, _REFUSAL), re.IGNORECASE)
_OPENS_AS_FAILURE = re.compile(_FAILED, re.IGNORECASE)
_IS_REFUSAL = re.compile(rf"(?:^|[:.] +|\n|\([\"']|>|failed as ){_REFUSAL}|{_REFUSAL_WITHIN}", re.IGNORECASE)
_BLAME = re.compile(r"([\w.-]+)(?:\(\))? (?:failed|errored|crashed|timed out)\b|(?:Error|Exception) in ([\w.-]+)")
_FLAGGED_ENDINGS = (
    "Fix the errors and try again.",
    "Please fix your mistakes.",
    "Recall the function correctly, fix the errors",
    " isError=True",
    " is_error=True",
)
# Some frameworks escape a result's line breaks.
_LINE = r"(?:^|\\n)"
_LOG_LINE = re.compile(_LINE + r"\W?(?:\d{4}-\d\d-\d\d[T ]|\d\d:\d\d:\d\d|(?:INFO|DEBUG|WARN|WARNING)\b)", re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:error\b|\w+Error:)", re.IGNORECASE | re.MULTILINE)
_HEADING = re.compile(_LINE + r"#{1,4} \w", re.MULTILINE)
_STACK_FRAME = re.compile(r'^\s+(?:File "|at \S)', re.MULTILINE)

# A plain "Error" or "Exception" counts only where it starts a clause.
_EXCEPTION = re.compile(rf"""(?:^|(?<=[.:] )|(?!(?:Error|Exception)\b)){_CLASS}(?:: +| - |\((?=["')]))|^{_CLASS}$""")
_RAISED = re.compile(rf"^{_CLASS}(?::|$).*", re.MULTILINE)
_REPR = re.compile(r"""(["'])(.*)\1,?\)""")
_PREAMBLE = re.compile(
    rf"(?:(?:{_TOOL_FAILED}[^\n{{:]{{0,150}}(?:\{{.*\}}[^\n:]{{0,20}})?|error|exception)"
    r"(?<!\wError)(?<!\wException):\s+|<\w*error>|\[error\] *)+",
    re.IGNORECASE,
)
_ADVICE = re.compile(r"[.;]? (?:Please )?(?:[Tt]ry again|[Ff]ix (?:the|your) \w+)[^.:]{0,40}\.?$|</\w*error>$")
_TIMED_OUT = re.compile(r"\btimed out\b", re.IGNORECASE)


def is_error(text: str) -> bool:
    if text.endswith(_FLAGGED_ENDINGS):
        return True
    # Most results are JSON, which none of these openings is.
    if text.startswith(("{", "[{")):
        return False
    opening = text[:_OPENING_LENGTH].removeprefix("**").lstrip("❌🚫⚠\ufe0f ")
    if _OPENS_AS_TOOL_FAILURE.match(opening) or _DECLINED.match(opening):
        return True
    return bool(_OPENS_AS_FAILURE.match(opening)) and not _is_document(text)


def blames(text: str, tool: str) -> bool:
    """Whether a result begins by saying that the tool of this name failed. "Build failed" may be data."""
    said = _BLAME.match(text)
    return said is not None and tool in said.groups()


def _is_document(text: str) -> bool:
    """Whether a text that opens like an error goes on as a log, a list of errors or an article."""
    start = text[:_READ_LENGTH]
    if _LOG_LINE.search(start) or _HEADING.search(start):
        return True
    return not _STACK_FRAME.search(start) and (len(text) > _READ_LENGTH or len(_ERROR_LINE.findall(start)) > 2)


def describe(text: str) -> ResultError:
    """The type and message of a text that is known to be an error."""
    start = text[:_READ_LENGTH]
    if _DECLINED.match(start):
        return ResultError(True, DECLINED, _first_line(start))
    refusal = bool(_IS_REFUSAL.search(start))
    if "Traceback (most recent" in start and (raised := list(_RAISED.finditer(text[-_READ_LENGTH:]))):
        start = raised[-1][0]
    preamble = None if refusal else _PREAMBLE.match(start)
    message = _first_line(start[preamble.end() :] if preamble else "") or _first_line(start)
    kind = ""
    # The first exception that is named, unless it is the plain "Error" of a wrapper.
    while not kind and (named := _EXCEPTION.search(message)):
        name, message = named[1] or named[2], message[named.end() :]
        kind = "" if name in ("Error", "Exception") else name
        if named[0].endswith("("):
            message = quoted[2] if (quoted := _REPR.match(message)) else message.removesuffix(")")
    message = _ADVICE.sub("", message).strip()
    return ResultError(refusal, kind or (TIMEOUT if _TIMED_OUT.search(message) else UNTYPED), message)


def _first_line(text: str) -> str:
    """With the next line too, where the first only leads up to it."""
    first, _, rest = text.strip().partition("\n")
    following = rest.lstrip().partition("\n")[0] if first.endswith(":") else ""
    return f"{first} {following}".strip()
