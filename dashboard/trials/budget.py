"""The spending cap of a trial, shared by its threads."""

import threading


class Budget:
    """Admits a chain only if all of its tries would fit, so that the cap never cuts one short and makes it look lost.

    A try is assumed to cost as much as the model's dearest so far. Until a model has answered, it runs one chain.
    """

    def __init__(self, cap_usd: float, tries: int) -> None:
        self.spent = 0.0
        self.exhausted = False
        self._cap, self._tries = cap_usd, tries
        self._dearest: dict[str, float] = {}
        self._running: list[str] = []
        self._changed = threading.Condition()

    def admit(self, model: str) -> bool:
        """Waits until the chain can start. False once none can."""
        with self._changed:
            while not self.exhausted:
                reserved = sum(self._dearest.get(name, 0) for name in (*self._running, model)) * self._tries
                may_run = model in self._dearest or model not in self._running
                if may_run and self.spent < self._cap and self.spent + reserved <= self._cap:
                    self._running.append(model)
                    return True
                if self._running:
                    self._changed.wait()
                else:
                    self.exhausted = True
            return False

    def charge(self, model: str, cost_usd: float) -> None:
        with self._changed:
            self.spent += cost_usd
            self._dearest[model] = max(self._dearest.get(model, 0), cost_usd)
            self._changed.notify_all()

    def release(self, model: str) -> None:
        with self._changed:
            self._running.remove(model)
            self._changed.notify_all()
