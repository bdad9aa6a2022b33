"""Inputs, and their stream."""

import contextlib
import logging
import queue
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import grpc

from . import _events
from . import plugin_pb2 as pb
from ._plugin import Plugin, explain


class Sink:
    """Where an input's events go. It may be used from several threads."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        """Set when the input should emit what it holds and return. Use its `wait` to sleep."""
        self._changed = threading.Condition()
        self._credit = 0
        self._closed = False
        self._unsafe: deque[Callable[[], object] | None] = deque()
        self._responses: queue.SimpleQueue[pb.InputResponse | None] = queue.SimpleQueue()

    def emit(
        self, events: Iterable[str | Mapping[str, Any]], safe: Callable[[], object] | None = None
    ) -> None:
        """Send events as one batch, waiting while the pipeline is full. A string is a "message".

        `safe` is called, in order and in another thread, once the events may be acknowledged to
        their source. It is not called if the daemon stops first.
        """
        batch = _events.Batch()
        context = _events.context_of_now()
        for event in events:
            batch.append(_events.pack_new(event, context))
        with self._changed:
            self._changed.wait_for(lambda: self._credit > 0 or self._closed)
            if self._closed:
                raise ConnectionError("the daemon has stopped taking events")
            self._credit -= len(batch.data)
            self._unsafe.append(safe)
            announcement = pb.InputResponse.Batch(size=len(batch.data))
            self._responses.put(pb.InputResponse(batch=announcement))
            for piece in batch.pieces():
                self._responses.put(pb.InputResponse(records=piece))


class Input(Plugin, ABC):
    """A plugin that brings events into a pipeline."""

    @abstractmethod
    def run(self, sink: Sink) -> None:
        """Emit events until the source ends or `sink.stopping` is set.

        After an exception it is called again, with a backoff.
        """


def stream(plugin: Input, requests: Iterator[pb.InputRequest]) -> Iterator[pb.InputResponse]:
    sink = Sink()
    threading.Thread(target=listen, args=(plugin, sink, requests), daemon=True).start()
    yield from iter(sink._responses.get, None)


def listen(plugin: Input, sink: Sink, requests: Iterator[pb.InputRequest]) -> None:
    """Act on the daemon's requests. An exception from a `safe` ends the stream, for a restart."""
    try:
        with contextlib.suppress(grpc.RpcError):  # the stream was cancelled
            for request in requests:
                obey(plugin, sink, request)
    finally:
        sink.stopping.set()
        with sink._changed:
            sink._closed = True
            sink._changed.notify_all()
        sink._responses.put(None)


def obey(plugin: Input, sink: Sink, request: pb.InputRequest) -> None:
    with sink._changed:
        sink._credit += request.credit
        sink._changed.notify_all()
    for _ in range(request.safe):
        safe = sink._unsafe.popleft()
        if safe:
            safe()
    if request.start:
        sink.stopping.clear()
        threading.Thread(target=run, args=(plugin, sink), daemon=True).start()
    if request.stop:
        sink.stopping.set()


def run(plugin: Input, sink: Sink) -> None:
    ended = pb.InputResponse.Ended()
    try:
        plugin.run(sink)
    except BaseException as error:  # sys.exit too, which would end only this thread
        logging.exception("the input raised an exception")
        ended.error = explain(error)
    with sink._changed:  # so as not to come between the pieces of a batch
        sink._responses.put(pb.InputResponse(ended=ended))
