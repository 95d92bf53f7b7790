"""Repairs a reply that comes as one body."""

from collections.abc import MutableMapping

from toolvitals._core.json_codec import decoded, encoded
from toolvitals.capture.attempt import Capture
from toolvitals.encoding import replies
from toolvitals.encoding.raw import REPLY_BYTES
from toolvitals.faults import contained
from toolvitals.repair import judging
from toolvitals.repair.formats import FORMATS
from toolvitals.repair.formats.parts import Place, write_arguments
from toolvitals.repair.judging import ChoiceEdit
from toolvitals.settings import Json


class WholeRepairer:
    """Gives nothing until the end, so that the headers can still be made to fit."""

    def __init__(self, attempt: Capture, outline: Json, headers: MutableMapping[str, str]) -> None:
        self._attempt, self._outline, self._headers = attempt, outline, headers
        self._parts: list[bytes] = []

    def feed(self, data: bytes) -> bytes:
        self._parts.append(data)
        return b""

    def give_up(self) -> bytes:
        return b"".join(self._parts)

    def end(self) -> bytes:
        original = b"".join(self._parts)
        if (repaired := self._repaired(original)) is None:
            return original
        self._headers.pop("content-encoding", None)
        if "content-length" in self._headers:
            self._headers["content-length"] = str(len(repaired))
        return repaired

    @contained
    def _repaired(self, data: bytes) -> bytes | None:
        attempt = self._attempt
        if attempt.encoding:
            data = replies.decompress(data, attempt.encoding)
        if len(data) > REPLY_BYTES or type(body := decoded(data)) is not dict:
            return None
        plan = judging.plan(attempt, self._outline, response=body)
        if plan is None or not (wire := FORMATS.get(plan.format)):
            return None
        for index, choice in enumerate(wire.choices(body)):
            change = plan.changes.get(index) or ChoiceEdit()
            for position, place in enumerate(wire.arguments(choice)):
                if position in change.arguments:
                    write_arguments(place, change.arguments[position], as_text=wire.TEXT_ARGUMENTS)
            _replace_end(wire.texts(choice), change.cut, change.answer)
            if change.calls:
                if not wire.takes_calls(plan.request, body):
                    return None
                wire.add_calls(choice, change.calls)
        if not plan.is_met_by(response=body):
            return None
        repaired = encoded(body)
        attempt.mark_repaired(call for change in plan.changes.values() for call in change.calls)
        return repaired


def _replace_end(texts: list[Place], length: int, replacement: str) -> None:
    for holder, key in reversed(texts):
        if not length:
            return
        text = holder[key]
        taken = min(length, len(text))
        length -= taken
        holder[key] = text[: len(text) - taken] + ("" if length else replacement)
