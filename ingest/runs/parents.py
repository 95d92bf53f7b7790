"""Finds each step's parent: the attempt whose reply it answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from ingest import flags, limits
from ingest.attempt import Attempt, Outcome
from ingest.chains.inference import Deployments, agree, tries_again
from ingest.chains.offers import Marks, Offer, Offers


def in_order(attempt: Attempt) -> tuple[datetime, int, bool, str]:
    """Where times tie, the shorter conversation came first, and then the failure."""
    return attempt.at, attempt.turns or 0, not attempt.flags & flags.FAILED, attempt.id


def end_of(attempt: Attempt) -> datetime:
    return attempt.at + timedelta(milliseconds=attempt.latency_ms or 0)


def find(ordered: Sequence[Attempt], deployments: Deployments) -> Iterator[tuple[Attempt, Attempt]]:
    """Each step with its parent. Where runs look alike, a step takes the closest that no other has taken."""
    steps = [attempt for attempt in ordered if attempt.seek_keys]
    seekers = Counter(key for step in steps for key in step.seek_keys or ())
    offered = defaultdict(list)
    for attempt in ordered:
        for key in attempt.offer_keys or ():
            if key in seekers:
                offered[key].append(attempt)
    contested = {key for key, attempts in offered.items() if len(attempts) > 1}
    offers = (
        Offer(key, one, end_of(one), _marks(one, one.prompt_key, deployments))
        for key in contested
        for one in offered[key]
    )
    ended = Offers(offers, in_order)
    for step in steps:
        fits = partial(_fits, step, deployments)
        # The most telling key comes first.
        for key in step.seek_keys or ():
            parent = None
            if key in contested:
                parent = ended.closest(step, [key], _marks(step, step.feedback_key, deployments), fits)
            # Where many runs look alike, a step with no free parent is unlikely to be a resend, so it gets none.
            if not parent and key in offered and len(offered[key]) + seekers[key] <= limits.NEIGHBOURS_PER_KEY:
                parent = _next_best(step, list(filter(fits, offered[key])), ended.taken)
            if parent:
                yield step, parent
                # After a failure with no call the same results are sent again.
                if step.called_ids or not step.flags & flags.FAILED:
                    ended.taken.add(parent.id)
                break


def _marks(attempt: Attempt, prompt_key: int | None, deployments: Deployments) -> Marks:
    return prompt_key, attempt.trace_id, attempt.session_id, deployments[attempt.series_id], attempt.origin_key


def _fits(step: Attempt, deployments: Deployments, parent: Attempt) -> bool:
    return (
        parent is not step
        and agree(step.session_id, parent.session_id)
        and agree(step.run_id, parent.run_id)
        and agree(deployments[step.series_id][0], deployments[parent.series_id][0])
        and _is_the_same_turn(step, parent)
        and (parent.at < step.at or in_order(parent) < in_order(step) or _is_shorter(parent, step))
    )


def _is_the_same_turn(step: Attempt, parent: Attempt) -> bool:
    """Words after a failed reply may be feedback. After any other they begin the next turn, unless a tool ran."""
    if not step.results:
        return bool(parent.ended_at) and tries_again(step, parent)
    if parent.flags & flags.FAILED or not step.flags & flags.INTERRUPTED:
        return True
    return any(result.outcome not in (Outcome.ANSWER, Outcome.NO_EXECUTION) for result in step.results)


def _is_shorter(parent: Attempt, step: Attempt) -> bool:
    """Records with no time of their own are stamped on arrival, and clocks differ, so a parent can seem the later."""
    return (parent.turns or 0) < (step.turns or 0) or not parent.seek_keys


def _next_best(step: Attempt, fitting: list[Attempt], taken: set[str]) -> Attempt | None:
    """A parent with no child yet, even if it seems still running. Failing that, the step is taken for a resend."""
    if len(fitting) < 2:
        return fitting[0] if fitting else None
    return max(fitting, key=lambda one: (one.at <= step.at, one.id not in taken, -abs(one.at - step.at)))
