"""Finds the failed attempt that a record without `chain_id` repeats, or answers with feedback in words.

The next try after a call's result is found with its run, in `ingest.chains.detours`.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import partial

from ingest import flags
from ingest.attempt import Attempt
from ingest.chains.offers import CLOCK_SLACK, Marks, Offer, Offers
from ingest.core.kinds import Kind

RETRY_WINDOW = timedelta(minutes=2)

# The environment and release of each series. One that is not given is empty.
Deployments = Mapping[int, tuple[str, str]]

_NO_CALL_TO_REPEAT = flags.of_kinds([Kind.EMPTY_RESPONSE, Kind.REJECTED_BY_APP])
_WRONG_TOOL = flags.of_kinds([Kind.UNKNOWN_TOOL, Kind.MISSING_CALL])


def in_time(attempt: Attempt) -> tuple[datetime, bool, str]:
    """A total order that does not depend on arrival. Logs with whole seconds tie often; the failure came first."""
    return attempt.at, not flags.is_unusable(attempt.flags), attempt.id


def can_be_retried(attempt: Attempt) -> bool:
    is_open = not attempt.flags & (flags.EXECUTED | flags.ANSWERED)
    return is_open and attempt.ended_at is not None and attempt.prompt_key is not None


def prompts_continued(attempt: Attempt) -> list[int]:
    """The prompts that this attempt repeats or adds feedback to."""
    return [key for key in (attempt.prompt_key, attempt.feedback_key, attempt.nudge_key) if key is not None]


def agree(one: object, other: object) -> bool:
    return not one or not other or one == other


def answered_call(step: Attempt) -> int | None:
    """The key of the last call that a step sends a result for, if that call has an id of its own."""
    return next((result.call_key for result in step.results or () if result.call_key in (step.seek_keys or ())), None)


def may_share_a_chain(one: Attempt, other: Attempt, deployments: Deployments) -> bool:
    return (
        agree(one.session_id, other.session_id)
        and (agree(one.trace_id, other.trace_id) or bool(one.flags & other.flags & flags.OWN_TRACE))
        and (
            one.series_id == other.series_id
            or all(map(agree, deployments[one.series_id], deployments[other.series_id]))
        )
    )


def tries_again(attempt: Attempt, failed: Attempt) -> bool:
    """Whether a reply to feedback is another try at what failed."""
    if failed.flags & flags.PROVIDER_ERROR:
        return False
    if attempt.flags & flags.FAILED and not attempt.called_ids:
        return True
    if failed.called_ids and not failed.flags & _WRONG_TOOL:
        return not set(failed.faulty_ids or failed.called_ids).isdisjoint(attempt.called_ids or ())
    if failed.called_ids and attempt.flags & flags.LAST_CALL and not attempt.flags & flags.FAILED:
        return bool(failed.flags & flags.KIND[Kind.MISSING_CALL])
    return bool(attempt.flags & flags.CALL_ATTEMPT or failed.flags & _NO_CALL_TO_REPEAT)


def _is_soon_after(attempt: Attempt, failed: Attempt, deployments: Deployments) -> bool:
    return (
        -CLOCK_SLACK <= attempt.at - end_of(failed) <= RETRY_WINDOW
        and may_share_a_chain(attempt, failed, deployments)
        and in_time(failed) < in_time(attempt)
    )


def rewords(step: Attempt, sibling: Attempt, deployments: Deployments) -> bool:
    """Whether a step sends a failed one's results again, with other instructions or tools, or with less history."""
    return (
        flags.is_unusable(sibling.flags)
        and can_be_retried(sibling)
        and not sibling.chain_id
        and step.prompt_key != sibling.prompt_key
        and (step.turns or 0) <= (sibling.turns or 0)
        # Without ids, the results may be those of a run that looks alike.
        and answered_call(step) is not None
        and _is_soon_after(step, sibling, deployments)
    )


def continues(attempt: Attempt, deployments: Deployments, failed: Attempt) -> bool:
    if not _is_soon_after(attempt, failed, deployments):
        return False
    if attempt.prompt_key == failed.prompt_key:
        # A fallback to another wire format, which has another toolset, may rewrite the calls' ids.
        same_call = attempt.toolset_id != failed.toolset_id or agree(answered_call(attempt), answered_call(failed))
        return same_call and agree(attempt.origin_key, failed.origin_key)
    quotes_reply = attempt.feedback_key == failed.prompt_key and attempt.echo_key == failed.reply_key
    gives_feedback = (quotes_reply and not attempt.results) or attempt.nudge_key == failed.prompt_key
    return gives_feedback and tries_again(attempt, failed)


def end_of(failed: Attempt) -> datetime:
    return failed.ended_at or failed.at


def _marks(attempt: Attempt, deployments: Deployments) -> Marks:
    caller = attempt.origin_key, attempt.session_id, attempt.trace_id, deployments[attempt.series_id]
    return attempt.call_id, answered_call(attempt), *caller


def match(seekers: Iterable[Attempt], free: Iterable[Attempt], deployments: Deployments) -> None:
    """In time order, each seeker takes the closest free failure that it continues, as its `follows`."""
    failures = filter(can_be_retried, free)
    ended = Offers(
        (Offer(one.prompt_key or 0, one, end_of(one), _marks(one, deployments)) for one in failures), in_time
    )
    for attempt in sorted(seekers, key=in_time):
        fits = partial(continues, attempt, deployments)
        if failed := ended.closest(attempt, prompts_continued(attempt), _marks(attempt, deployments), fits):
            attempt.follows, failed.followed_at = failed.id, attempt.at
            ended.taken.add(failed.id)
