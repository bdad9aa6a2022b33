"""Events, and the packed batches in which they travel. plugin.proto defines the format."""

import json
import struct
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

HEADER = struct.Struct("<IB")
TIME = struct.Struct("<q")
LINE, OBJECT, CONTEXT, OFFSET = range(4)
KIND_BITS = 0x0F
STAMPED = 0x10
LINE_TAGS = {0x20: "_truncated", 0x40: "_jsonparsefailure", 0x80: "_charsetfailure"}
PIECE_SIZE = 64 << 10
UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


class Record(NamedTuple):
    """An event as it is packed."""

    header: int
    body: bytes
    context: bytes
    offset: int


class Event(dict[str, Any]):
    """An event's fields, "@timestamp" included. Bytes that are not UTF-8 become U+FFFD."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._dropped = False
        self._inserted: list[Mapping[str, Any]] = []
        self._rejection: str | None = None
        self._exact = False  # it holds an ExactFloat
        if not record.header & STAMPED:
            self["@timestamp"] = timestamp(record.context[: TIME.size])
        text = record.body.decode(errors="replace")
        if record.header & KIND_BITS == OBJECT:
            self.update(json.loads(text, parse_float=self._parse_float))
            return
        self["message"] = text
        for flag, tag in LINE_TAGS.items():
            if record.header & flag:
                self.tag(tag)
        if not text.isascii() and text.encode() != record.body:
            self.tag("_charsetfailure")

    def _parse_float(self, text: str) -> float:
        number = float(text)
        if repr(number) == text:
            return number
        self._exact = True
        return ExactFloat(text)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The fields of "@metadata", which filters may change and outputs usually leave out."""
        text = self._record.context[TIME.size :].decode(errors="replace")
        return dict(json.loads(text or "{}"))

    @property
    def offset(self) -> int:
        """In an output, the event's position. With the epoch, it identifies the event."""
        return self._record.offset

    def tag(self, tag: str) -> None:
        """Add a tag to "tags" unless it is there. Any other value there becomes the first tag."""
        tags = self.get("tags")
        if not isinstance(tags, list):
            tags = self["tags"] = [] if tags is None else [tags]
        if tag not in tags:
            tags.append(tag)

    def drop(self) -> None:
        """In a filter, take the event out of the stream. Those inserted after it stay."""
        self._dropped = True

    def insert(self, fields: Mapping[str, Any]) -> None:
        """In a filter, add an event after this one, with its time of receipt and its metadata."""
        self._inserted.append(dict(fields))

    def reject(self, reason: str) -> None:
        """In an output, make this one event a dead letter."""
        self._rejection = reason


class ExactFloat(float):
    """A number that Python would spell differently. It is packed as it was written."""

    def __init__(self, text: str) -> None:
        self.text = text


@lru_cache(maxsize=1)
def timestamp(packed_time: bytes) -> str:
    (nanoseconds,) = TIME.unpack(packed_time)
    received = UNIX_EPOCH + timedelta(microseconds=nanoseconds // 1000)
    return received.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unpack(batch: bytes) -> Iterator[Record]:
    """Yield the events of a packed batch."""
    at = 0
    offset = 0
    context = b""
    while at < len(batch):
        length, header = HEADER.unpack_from(batch, at)
        at += HEADER.size + length
        body = batch[at - length : at]
        if header == CONTEXT:
            context = body
        elif header == OFFSET:
            (offset,) = struct.unpack("<Q", body)
        else:
            yield Record(header, body, context, offset)
            offset += 1


ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode_exactly(value: Any) -> str:
    """Do as ENCODER does, more slowly, and keep the spelling of each ExactFloat."""
    if isinstance(value, ExactFloat):
        return value.text
    if isinstance(value, dict):
        members = (f"{ENCODER.encode(str(k))}:{encode_exactly(v)}" for k, v in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(encode_exactly, value)) + "]"
    return ENCODER.encode(value)


def encode(fields: Mapping[str, Any], exact: bool = False) -> bytes:
    text = encode_exactly(fields) if exact else ENCODER.encode(fields)
    return text.encode(errors="backslashreplace")  # which is JSON's escape for half a surrogate


def pack_fields(fields: Mapping[str, Any], context: bytes, exact: bool = False) -> Record:
    """Pack fields as an event. A "@metadata" among them is added to the context's."""
    fields = dict(fields)
    if "@metadata" in fields:
        metadata = json.loads(context[TIME.size :] or b"{}") | fields.pop("@metadata")
        context = context[: TIME.size] + encode(metadata, exact)
    header = OBJECT | STAMPED if "@timestamp" in fields else OBJECT
    return Record(header, encode(fields, exact), context, 0)


def pack_results(event: Event) -> list[Record]:
    """Pack what a filter has made of an event."""
    context = event._record.context
    if "metadata" in vars(event):  # it has been read, and so may have been changed
        context = context[: TIME.size] + encode(event.metadata, event._exact)
    results = [pack_fields(fields, context, event._exact) for fields in event._inserted]
    if event._dropped:
        return results
    own = pack_fields(event, context, event._exact)
    return [own._replace(header=OBJECT | STAMPED), *results]  # a removed "@timestamp" stays away


def pack_new(event: str | Mapping[str, Any], context: bytes) -> Record:
    """Pack an event that a plugin has made. A string is the "message" of one."""
    if isinstance(event, str):
        return Record(LINE, event.encode(errors="replace"), context, 0)
    return pack_fields(event, context, isinstance(event, Event) and event._exact)


def context_of_now() -> bytes:
    return TIME.pack(time.time_ns())


class Batch:
    """Events being packed."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.context = b""

    def append(self, record: Record) -> None:
        if record.context != self.context:
            self.context = record.context
            self.data += HEADER.pack(len(record.context), CONTEXT) + record.context
        self.data += HEADER.pack(len(record.body), record.header) + record.body

    def pieces(self) -> Iterator[bytes]:
        for at in range(0, len(self.data), PIECE_SIZE):
            yield bytes(self.data[at : at + PIECE_SIZE])


class Piece(Protocol):
    @property
    def records(self) -> bytes: ...


def receive(first: Piece, rest: Iterator[Piece], size: int) -> bytes:
    """Put a batch together from the message that announced it and those that follow."""
    batch = bytearray(first.records)
    while len(batch) < size:
        batch += next(rest).records
    return bytes(batch)
