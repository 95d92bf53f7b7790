"""Repairs a streamed reply. Text flows at once, and a call's arguments wait until they can be judged.

Frames never change places, and valid calls go on as the bytes that came. A faulty call waits for the end of the reply,
because only the end tells whether the reply was cut, and whether all of it can be repaired.
"""

import copy
from typing import Any

from toolvitals._core import sse
from toolvitals._core.formats import recognise
from toolvitals._core.json_codec import encoded
from toolvitals._core.kinds import FAILURES
from toolvitals.capture.attempt import Capture
from toolvitals.encoding.raw import REPLY_BYTES
from toolvitals.faults import contained
from toolvitals.repair import judging
from toolvitals.repair.formats import FORMATS, Format
from toolvitals.repair.formats.parts import EventRole, json_text, write_arguments
from toolvitals.repair.framing import AmazonEvents, BadFrame, Frame, Lines
from toolvitals.settings import Json

# Each reads the stream from its start. Later calls wait for the end.
EARLY_CHECKS = 20


class StreamRepairer:
    def __init__(self, attempt: Capture, outline: Json) -> None:
        self._attempt, self._outline = attempt, outline
        self._framing = AmazonEvents if "amazon.eventstream" in attempt.content_type else Lines
        self._reader: Any = None
        self._wire: Format | None = None
        self._events: list[Json] = []
        # Pieces of nothing but text, each with the number of events before it. Only a repair needs them read.
        self._unread: list[tuple[int, bytes]] = []
        # Every byte that the app has yet to get, so that after any fault it can have just those.
        self._unsent = bytearray()
        # They start with the frames that are free to go, then the held ones, then an incomplete one.
        self._free = self._framed = 0
        self._held: list[Frame] = []
        self._holds_arguments = self._has_valid_calls = self._is_over = False
        self._checks = 0

    def feed(self, data: bytes) -> bytes:
        if self._is_over:
            return data
        if not self._unsent and self._is_only_text(data):
            self._unread.append((len(self._events), data))
            return data
        self._unsent += data
        if not self._advance():
            return self.give_up()
        free = bytes(self._unsent[: self._free])
        del self._unsent[: self._free]
        self._framed -= self._free
        self._free = 0
        return free

    def give_up(self) -> bytes:
        self._is_over = True
        rest, self._unsent = bytes(self._unsent), bytearray()
        self._events, self._unread = [], []
        return rest

    def end(self) -> bytes:
        # The last line may lack its line break.
        unended = not self._is_over and self._framing is Lines and self._framed < len(self._unsent)
        output = self.feed(b"\n") if unended else b""
        if not self._is_over and self._framed == len(self._unsent):
            self._repair()
        output += self.give_up()
        return output[:-1] if unended else output

    def _is_only_text(self, data: bytes) -> bool:
        if not (self._wire and self._framing is Lines and data.endswith(Lines.ENDINGS)):
            return False
        for sign in self._wire.SIGNS:
            if sign in data:
                return False
        return self._attempt.reply_size <= REPLY_BYTES

    def _read_the_rest(self) -> None:
        events: list[Json] = []
        start = 0
        for place, data in self._unread:
            events += self._events[start:place]
            events += Lines.events_in(data)
            start = place
        self._events, self._unread = events + self._events[start:], []

    @contained
    def _advance(self) -> bool:
        """Whether there is more to watch for."""
        try:
            while frame := self._framing.frame_at(self._unsent, self._framed):
                self._framed += len(frame.raw)
                if (role := self._role(frame)) is EventRole.NEXT and self._holds_arguments:
                    self._release_if_valid(self._framed - len(frame.raw))
                if frame.event is not None:
                    self._events.append(frame.event)
                if not self._held and role in (EventRole.NEXT, EventRole.OTHER, EventRole.CLOSES):
                    self._free = self._framed
                    continue
                self._held.append(frame)
                self._holds_arguments |= role in (EventRole.ARGUMENTS, EventRole.WHOLE_CALL)
                if role in (EventRole.CLOSES, EventRole.WHOLE_CALL) and self._holds_arguments:
                    self._release_if_valid(self._framed)
                elif role is EventRole.LAST:
                    self._repair()
                    return False
        except BadFrame:
            return False
        return self._attempt.reply_size <= REPLY_BYTES

    def _role(self, frame: Frame) -> EventRole:
        if frame.event is None:
            return EventRole.LAST if frame.raw.rstrip().endswith(b"[DONE]") else EventRole.OTHER
        if self._wire is None:
            if not (reader := recognise.of_stream([frame.event])):
                return EventRole.OTHER
            if reader.NAME not in FORMATS:
                raise BadFrame
            self._reader, self._wire = reader, FORMATS[reader.NAME]
        return self._wire.role(frame.event)

    def _release_if_valid(self, end: int) -> None:
        self._checks += 1
        if self._checks > EARLY_CHECKS:
            return
        so_far = self._reader.assemble(self._events)[0]
        so_far.pop("status", None)  # A reply that says it is in progress would not be judged.
        _, verdict = judging.judged(request=self._outline, response=so_far)
        if verdict.call_attempt and not any(one.call is not None and one.kind in FAILURES for one in verdict.findings):
            self._free, self._held = end, []
            self._holds_arguments, self._has_valid_calls = False, True

    @contained
    def _repair(self) -> None:
        """Puts repaired frames in the place of the held ones, if the reply needs it and allows it."""
        may_need_rescue = self._attempt.settings.rescue_text_calls and not self._has_valid_calls
        if not (self._wire and self._held and (self._holds_arguments or may_need_rescue)):
            return
        try:
            self._read_the_rest()
        except BadFrame:
            return
        closing = [sse.DONE] if self._held[-1].raw.rstrip().endswith(b"[DONE]") else []
        plan = judging.plan(self._attempt, self._outline, chunks=self._events + closing)
        # Requested JSON is text, which the app already has.
        if plan is None or list(plan.changes) != [0] or plan.changes[0].answer:
            return
        events = copy.deepcopy(self._events)
        sent = len(events) - sum(frame.event is not None for frame in self._held)
        self._write_arguments(self._wire, events, plan.changes[0].arguments)
        if encoded(events[:sent]) != encoded(self._events[:sent]):
            return
        calls, changed, output, received = plan.changes[0].calls, iter(events[sent:]), [], events[:sent]
        for frame in self._held:
            if frame.event is None:
                output.append(frame.raw)
                continue
            event, added = next(changed), []
            if calls and self._wire.role(event) in (EventRole.ENDING, EventRole.LAST):
                if not self._wire.takes_calls(plan.request, event):
                    return
                added, calls = self._wire.add_calls_to_stream(self._events, event, calls), []
            output += [self._framing.write(new, frame) for new in added]
            output.append(frame.raw if encoded(event) == encoded(frame.event) else self._framing.write(event, frame))
            received += [*added, event]
        if plan.is_met_by(chunks=received + closing):
            self._unsent[self._free : self._framed] = b"".join(output)
            self._attempt.mark_repaired(plan.changes[0].calls)

    @staticmethod
    def _write_arguments(wire: Format, events: list[Json], arguments: dict[int, Any]) -> None:
        """A call's first fragment gets all of its arguments, and the others are emptied."""
        unwritten = dict(arguments)
        for position, (holder, key), is_fragment in wire.streamed_arguments(events):
            if position not in arguments or not holder.get(key):
                continue
            if not is_fragment:
                write_arguments((holder, key), arguments[position], as_text=wire.TEXT_ARGUMENTS)
            else:
                holder[key] = json_text(unwritten.pop(position)) if position in unwritten else ""
