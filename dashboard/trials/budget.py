"""The spending cap of a trial, shared by its threads."""

import threading
from dataclasses import dataclass


@dataclass(eq=False)
class Claim:
    """The tries that one chain may still make."""

    model: str
    prompt_usd: float
    tries: int


class Budget:
    """Admits a chain only if all of its tries would fit, so that the cap seldom has to cut one short.

    A try is expected to cost its own prompt and the model's dearest reply. A model yet to reply runs one chain.
    """

    def __init__(self, cap_usd: float) -> None:
        self.spent = 0.0
        self._cap = cap_usd
        self._dearest_reply: dict[str, float] = {}
        self._running: list[Claim] = []
        self._changed = threading.Condition()

    def admit(self, claim: Claim) -> bool:
        """Waits until the chain can start. False if it never can."""
        with self._changed:
            while True:
                reserved = sum(self._one_try(each) * each.tries for each in (*self._running, claim))
                may_run = claim.model in self._dearest_reply or all(claim.model != c.model for c in self._running)
                if may_run and self.spent + reserved <= self._cap:
                    self._running.append(claim)
                    return True
                if not self._running:
                    return False
                self._changed.wait()

    def allows_retry(self) -> bool:
        """False if replies have proved so dear that the running chains cannot each try once more."""
        with self._changed:
            return self.spent + sum(self._one_try(claim) for claim in self._running if claim.tries) <= self._cap

    def charge(self, claim: Claim, cost_usd: float, reply_usd: float | None) -> None:
        """`reply_usd` is None for an error, which tells nothing of what the model's replies cost."""
        with self._changed:
            self.spent += cost_usd
            claim.tries -= 1
            if reply_usd is not None:
                self._dearest_reply[claim.model] = max(self._dearest_reply.get(claim.model, 0), reply_usd)
            self._changed.notify_all()

    def release(self, claim: Claim) -> None:
        with self._changed:
            self._running.remove(claim)
            self._changed.notify_all()

    def _one_try(self, claim: Claim) -> float:
        return claim.prompt_usd + self._dearest_reply.get(claim.model, 0)
