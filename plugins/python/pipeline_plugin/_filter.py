"""Filters, and their stream."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any, ClassVar

from . import _events
from . import plugin_pb2 as pb
from ._events import Batch, Event, Record
from ._plugin import Plugin, Retry, explain


class Filter(Plugin, ABC):
    """A plugin that changes events."""

    serial: ClassVar[bool] = False
    """Set this if the filter keeps state, unless it has `emit`, which implies that.

    It then sees the pipeline's events in order, each once. Its state survives a reload that leaves
    its settings alone, but not the end of its process.
    """

    @abstractmethod
    def filter(self, event: Event) -> None:
        """Change, drop or add to an event.

        Raise Retry to get it again later. After any other exception it goes on as it was, tagged
        _filterpanic and _pluginfailure.
        """

    def interval(self) -> timedelta:
        """Return how often `emit` is called, with or without traffic. 0 is only at the end."""
        return timedelta()

    def emit(self, last: bool) -> Iterable[str | Mapping[str, Any]]:
        """Yield events of the filter's own. `last` is true once it has seen its last event."""
        return ()


def stage_of(plugin: Filter) -> pb.Stage | None:
    if type(plugin).emit is not Filter.emit:
        return pb.Stage(emits=True, interval_ns=int(plugin.interval().total_seconds() * 1e9))
    return pb.Stage() if plugin.serial else None


def stream(plugin: Filter, requests: Iterator[pb.FilterRequest]) -> Iterator[pb.FilterResponse]:
    emitting = None  # what is left of a call to emit that one reply could not hold
    for request in requests:
        if request.HasField("emit"):
            emitting = emitting or call_emit(plugin, request.emit.last)
            reply, batch = take_emitted(emitting)
            if not reply.more:
                emitting = None
        else:
            records = _events.receive(request, requests, request.batch.size)
            reply, batch = apply(plugin, records, request.batch.max_reply_size)
        reply.size = len(batch.data)
        yield pb.FilterResponse(reply=reply)
        for piece in batch.pieces():
            yield pb.FilterResponse(records=piece)


def apply(plugin: Filter, records: bytes, limit: int) -> tuple[pb.FilterResponse.Reply, Batch]:
    """Filter events until the results pass half the limit, so that each has half to grow in."""
    reply = pb.FilterResponse.Reply()
    batch = Batch()
    for position, record in enumerate(_events.unpack(records)):
        try:
            event = Event(record)
            plugin.filter(event)
            results = _events.pack_results(event)
        except Retry as error:
            if position == 0:
                reply.error = explain(error)
            break
        except Exception:
            logging.exception("the filter raised an exception")
            reply.panics += 1
            results = tagged(record)
            if not results:
                reply.too_large.append(position)
        size = len(batch.data)
        for result in results:
            batch.append(result)
        if len(batch.data) > limit:
            del batch.data[size:]
            reply.too_large.append(position)
            reply.counts.append(0)
            break
        reply.counts.append(len(results))
        if len(batch.data) > limit // 2:
            break
    return reply, batch


def tagged(record: Record) -> list[Record]:
    """Return an event as it was, marked as failed, or nothing if Python cannot even hold it."""
    try:
        event = Event(record)
        event.tag("_filterpanic")
        event.tag("_pluginfailure")
        return _events.pack_results(event)
    except (ValueError, RecursionError):  # too long a number, too deep a value
        return []


def call_emit(plugin: Filter, last: bool) -> Iterator[Record]:
    context = _events.context_of_now()
    for event in plugin.emit(last):
        yield _events.pack_new(event, context)


def take_emitted(emitting: Iterator[Record]) -> tuple[pb.FilterResponse.Reply, Batch]:
    batch = Batch()
    try:
        for record in emitting:
            batch.append(record)
            if len(batch.data) >= _events.PIECE_SIZE:
                return pb.FilterResponse.Reply(more=True), batch
    except Exception as error:
        logging.exception("the filter raised an exception")
        return pb.FilterResponse.Reply(error=explain(error)), batch
    return pb.FilterResponse.Reply(), batch
