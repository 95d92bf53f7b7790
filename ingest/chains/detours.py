"""Finds the next try at a failed call in its run, straight after the feedback, after a detour, or reworded."""

from collections.abc import Mapping, Sequence

from ingest import flags
from ingest.attempt import Attempt
from ingest.chains.inference import Deployments, may_share_a_chain, rewords, tries_again
from ingest.chains.roles import CHAIN_GAP

# The newest failures that a run may still come back to.
_MOST_OPEN = 20


def mark(ordered: Sequence[Attempt], parents: Mapping[str, Attempt], deployments: Deployments) -> None:
    """Sets each attempt's `resumes`."""
    open_at: dict[str, Sequence[Attempt]] = {}
    last_child: dict[str, Attempt] = {}
    resumed = set()
    for attempt in ordered:
        attempt.resumes = None
        if not (parent := parents.get(attempt.id)):
            continue
        sibling, last_child[parent.id] = last_child.get(parent.id), attempt
        failures = open_at.get(parent.id, ())
        if flags.is_unusable(parent.flags) and not parent.chain_id:
            failures = (parent, *failures[:_MOST_OPEN])
        if failures:
            open_at[attempt.id] = failures = [failed for failed in failures if failed.id not in resumed]
        if attempt.chain_id:
            continue
        if sibling and rewords(attempt, sibling, deployments):
            attempt.resumes = sibling.id
            continue
        for failed in failures:
            if (
                (failed is parent or attempt.called_ids)
                and attempt.at - failed.at <= CHAIN_GAP
                and tries_again(attempt, failed)
                and may_share_a_chain(attempt, failed, deployments)
            ):
                attempt.resumes = failed.id
                resumed.add(failed.id)
                break
