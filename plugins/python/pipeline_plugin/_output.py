"""Outputs, and their stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from . import _events
from . import plugin_pb2 as pb
from ._events import Event
from ._plugin import Plugin, Retry, explain


class Permanent(Exception):
    """A failure that no retry can mend. The delivery's events become dead letters."""


class Output(Plugin, ABC):
    """A plugin that takes events to their destination."""

    epoch = 0
    """That of the delivery being written. With an event's offset, it identifies the event."""

    @abstractmethod
    def write(self, events: list[Event]) -> None:
        """Deliver events, at least once. Returning accepts those that were not rejected.

        After an exception other than Permanent they come again, for as long as it takes.
        """


def stream(plugin: Output, requests: Iterator[pb.OutputRequest]) -> Iterator[pb.OutputResponse]:
    for request in requests:
        if request.HasField("delivery"):
            records = _events.receive(request, requests, request.delivery.size)
            plugin.epoch = request.delivery.epoch
            for answer in write(plugin, request.delivery.id, records):
                yield pb.OutputResponse(answer=answer)


def write(plugin: Output, delivery: pb.DeliveryID, records: bytes) -> Iterator[pb.Answer]:
    """Write a delivery, and yield the parts of its answer."""
    events = []
    for record in _events.unpack(records):
        try:
            events.append(Event(record))
        except (ValueError, RecursionError) as error:  # too long a number, too deep a value
            yield rejection(delivery, record.offset, error)
    answer = pb.Answer(id=delivery, verdict=pb.VERDICT_ACCEPTED)
    try:
        plugin.write(events.copy())
    except Exception as error:
        answer.verdict = pb.VERDICT_REJECTED if isinstance(error, Permanent) else pb.VERDICT_RETRY
        answer.reason = explain(error)
        if isinstance(error, Retry):
            answer.retry_after_ms = max(int(error.after.total_seconds() * 1000), 0)
    for event in events:
        if event._rejection is not None:
            yield rejection(delivery, event.offset, Permanent(event._rejection))
    yield answer


def rejection(delivery: pb.DeliveryID, offset: int, cause: Exception) -> pb.Answer:
    rejected = pb.Answer.Exception(
        offset=offset, verdict=pb.VERDICT_REJECTED, reason=explain(cause)
    )
    return pb.Answer(id=delivery, exceptions=[rejected], more=True)
