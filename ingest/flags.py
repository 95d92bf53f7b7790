"""The bits of an attempt's `flags`. Every count, sample filter and rollup is a test of these.

They are stored, so a bit never changes its meaning. The 126 bits take two columns, and the second is null while it is
empty, so give the free bits below 63 to flags that most attempts have.

    kinds of finding   0-21, 63-102
    facts              22-49, 103-114
    roles in a chain   50-62, 115-125
"""

from collections.abc import Iterable

from ingest.core.kinds import FAILURES, SCHEMA_FAILURES, Kind
from ingest.core.verdict import Repair

WORD = 1 << 63

_KIND_BITS = (*range(22), *range(63, 103))
KIND = {kind: 1 << _KIND_BITS[kind.number] for kind in Kind}
# A kind in a column of four bytes: its bit if that fits, else its number negated.
KIND_CODE = {kind: bit if bit < WORD else -kind.number for kind, bit in KIND.items()}
KIND_OF_CODE = {code: kind for kind, code in KIND_CODE.items()}


def of_kinds(kinds: Iterable[Kind]) -> int:
    return sum({KIND[kind] for kind in kinds})


ANY_FINDING = of_kinds(Kind)
ANY_FAILURE = of_kinds(FAILURES)
ANY_SCHEMA_FAILURE = of_kinds(SCHEMA_FAILURES)
PROVIDER_ERROR = KIND[Kind.PROVIDER_ERROR]

# The attempt at which its run counts.
STARTS_RUN = 1 << 22
# It failed, and the app ran all of its faulty calls or took them as its answer.
EXECUTED = 1 << 23
# It failed, and a later step of its run answers it.
ANSWERED = 1 << 24
# Later arrivals can change these.
FROM_RUN = STARTS_RUN | EXECUTED | ANSWERED
# Its calls need no results: they hand over the run's answer, or the provider ran them.
LAST_CALL = 1 << 25
# The user spoke after the results that it sends.
INTERRUPTED = 1 << 26
OWN_TRACE = 1 << 27
# Its only faults are numbers or booleans in quotes, which most frameworks convert.
QUOTED = 1 << 28

FAILED = 1 << 30
UNCHECKED = 1 << 31
ACCEPTED = 1 << 32
HANDLED = ACCEPTED | EXECUTED
CALL_ATTEMPT = 1 << 33
OFFERED_TOOLS = 1 << 34
CALLED = 1 << 35
PARALLEL = 1 << 36
REPAIRED = 1 << 37
COERCED = 1 << 38
GRADED = 1 << 39
CORRECT = 1 << 40
UNPRICED = 1 << 41
ESTIMATED_PRICE = 1 << 42
OWN_PRICE = 1 << 43
STREAMED = 1 << 44
STRICT = 1 << 45
KEPT = 1 << 46
# All that its price depends on is stored. Attempts from release 0.1 lack the service tier and cache writes.
HAS_PRICE_INPUTS = 1 << 47
# Its calls were written as text, and can be read whole.
RESCUED = 1 << 113
# It failed, and an SDK handed the app a repaired reply.
REPAIRED_BY_SDK = 1 << 114
PRICE_SOURCE = UNPRICED | ESTIMATED_PRICE | OWN_PRICE
REPAIRABLE = REPAIRED | COERCED | RESCUED
REPAIR: dict[Repair | None, int] = {"repaired": REPAIRED, "coerced": COERCED, "rescued": RESCUED}

# The attempt's role in its chain, which later arrivals can change.
RETRY = 1 << 50
# A retry's cost is extra, unless all before it were free errors.
ADDS_COST = 1 << 51
# The attempt at which its chain counts.
ANCHOR = 1 << 52
FIRST_TRY = 1 << 53
RECOVERED = 1 << 54
LOST = 1 << 55
INFERRED = 1 << 56
# Another attempt of the chain is unpriced.
PARTLY_PRICED = 1 << 57
# The first usable attempt of a recovered chain.
RESCUE = 1 << 58
# A retry that repairing an earlier reply would have spared.
AFTER_REPAIRABLE = 1 << 59
# The chain holds a repairable reply.
HAS_REPAIRABLE = 1 << 60
ROLE = (1 << 63) - (1 << 50) | (1 << 126) - (1 << 115)


def is_usable(flags: int) -> bool:
    return not flags & UNCHECKED and (not flags & FAILED or bool(flags & HANDLED))


def is_unusable(flags: int) -> bool:
    return flags & (FAILED | HANDLED) == FAILED


def is_quoted_answer(flags: int) -> bool:
    return flags & (LAST_CALL | QUOTED) == LAST_CALL | QUOTED


def kinds_in(flags: int) -> list[Kind]:
    return [kind for kind, bit in KIND.items() if flags & bit]


def columns(flags: int) -> dict[str, int | None]:
    """As they are stored."""
    return {"flags": flags % WORD, "more_flags": flags // WORD or None}


def test(all_of: int = 0, none_of: int = 0, any_of: int = 0) -> str:
    """SQL that tests a row's flags."""
    tests, alternatives = [], []
    for column, unit in (("flags", 1), ("coalesce(more_flags, 0)", WORD)):
        wanted, unwanted, either = (bits // unit % WORD for bits in (all_of, none_of, any_of))
        if wanted or unwanted:
            tests.append(f"{column} & {wanted | unwanted} = {wanted}")
        if either:
            alternatives.append(f"{column} & {either} <> 0")
    if alternatives:
        tests.append(f"({' OR '.join(alternatives)})")
    return " AND ".join(tests) or "true"
