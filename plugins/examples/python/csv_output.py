"""An output plugin that appends chosen fields of each event to a CSV file.

It speaks plugins/proto/plugin.proto directly, as a plugin in a language without a helper must, and
needs grpcio and protobuf.
"""

import contextlib
import csv
import io
import json
import os
import struct
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import grpc

import plugin_pb2 as pb
import plugin_pb2_grpc

MAX_MESSAGE_SIZE = 128 << 10
HEADER = struct.Struct("<IB")
LINE, OBJECT, CONTEXT, OFFSET = range(4)
LINE_TAGS = {0x20: "_truncated", 0x40: "_jsonparsefailure", 0x80: "_charsetfailure"}
UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Event:
    """One event of a packed batch."""

    offset: int
    received: datetime
    header: int
    body: bytes

    def fields(self) -> dict[str, Any]:
        """Decode the event. Fractions stay as they were written."""
        text = self.body.decode(errors="replace")
        fields: dict[str, Any]
        if self.header & 0x0F == OBJECT:
            fields = json.loads(text, parse_float=str)
        else:
            fields = {"message": text}
            if tags := [tag for flag, tag in LINE_TAGS.items() if self.header & flag]:
                fields["tags"] = tags
        received = self.received.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        fields.setdefault("@timestamp", received)
        return fields


def unpack(records: bytes) -> Iterator[Event]:
    """Yield the events of a packed batch."""
    at, offset, received = 0, 0, UNIX_EPOCH
    while at < len(records):
        length, header = HEADER.unpack_from(records, at)
        at += HEADER.size + length
        body = records[at - length : at]
        if header == CONTEXT:
            (nanoseconds,) = struct.unpack_from("<q", body)
            received = UNIX_EPOCH + timedelta(microseconds=nanoseconds // 1000)
        elif header == OFFSET:
            (offset,) = struct.unpack("<Q", body)
        else:
            yield Event(offset, received, header, body)
            offset += 1


def cell(fields: dict[str, Any], column: str) -> str:
    """Return the field that a dotted name leads to, as text."""
    value: Any = fields
    for key in column.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class CSVOutput(plugin_pb2_grpc.PluginServicer):
    """The plugin. Calls that it leaves out answer UNIMPLEMENTED, which the daemon allows."""

    path: str
    columns: list[str]

    def Describe(self, request: pb.DescribeRequest, context: object) -> pb.DescribeResponse:
        return pb.DescribeResponse(
            kind=pb.KIND_OUTPUT,
            name="csv",
            summary="Appends chosen fields of each event to a CSV file.",
            settings=[
                pb.Setting(key="path", type=pb.Setting.TYPE_PATH, required=True, help="The file."),
                pb.Setting(
                    key="columns",
                    type=pb.Setting.TYPE_LIST,
                    element=pb.Setting(type=pb.Setting.TYPE_STRING),
                    default_value="@timestamp,message",
                    help="The fields to write, such as url.path.",
                ),
            ],
        )

    def Configure(self, request: pb.ConfigureRequest, context: object) -> pb.ConfigureResponse:
        config = json.loads(request.config)  # which already fits the settings above
        self.path, self.columns = config["path"], config["columns"]
        if not self.columns:
            problem = pb.Problem(key="columns", message="must name at least one field")
            return pb.ConfigureResponse(problems=[problem])
        return pb.ConfigureResponse()

    def Open(self, request: pb.OpenRequest, context: object) -> pb.OpenResponse:
        self.append([])  # an exception here stops the daemon's start, with its message
        print(json.dumps({"level": "info", "msg": "appending", "path": self.path}), file=sys.stderr)
        return pb.OpenResponse()

    def Output(
        self, requests: Iterator[pb.OutputRequest], context: object
    ) -> Iterator[pb.OutputResponse]:
        for request in requests:
            if request.HasField("delivery"):
                records = bytearray(request.records)
                while len(records) < request.delivery.size:
                    records += next(requests).records
                for answer in self.write(request.delivery.id, bytes(records)):
                    yield pb.OutputResponse(answer=answer)

    def Close(self, request: pb.CloseRequest, context: object) -> pb.CloseResponse:
        return pb.CloseResponse()

    def write(self, delivery: pb.DeliveryID, records: bytes) -> Iterator[pb.Answer]:
        """Write a delivery, and yield the parts of its answer."""
        rows = []
        for event in unpack(records):
            try:
                fields = event.fields()
                rows.append([cell(fields, column) for column in self.columns])
            except (ValueError, RecursionError) as error:  # too long a number, too deep a value
                rejection = pb.Answer.Exception(
                    offset=event.offset, verdict=pb.VERDICT_REJECTED, reason=str(error)
                )
                yield pb.Answer(id=delivery, exceptions=[rejection], more=True)
        try:
            self.append(rows)
        except OSError as error:
            yield pb.Answer(id=delivery, verdict=pb.VERDICT_RETRY, reason=str(error))
        else:
            yield pb.Answer(id=delivery, verdict=pb.VERDICT_ACCEPTED)

    def append(self, rows: list[list[str]]) -> None:
        """Put the rows on disk, all of them or none. A new file starts with the columns' names."""
        with open(self.path, "ab", buffering=0) as file:
            size = file.tell()
            text = io.StringIO()
            csv.writer(text).writerows(rows if size else [self.columns, *rows])
            data = memoryview(text.getvalue().encode(errors="replace"))
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                with contextlib.suppress(OSError):
                    file.truncate(size)
                raise


def main() -> None:
    if os.environ.get("PIPELINE_PLUGIN") != "events":
        sys.exit('This is a plugin for the pipeline daemon: use it in an output of type "plugin".')
    server = grpc.server(
        ThreadPoolExecutor(max_workers=4),
        options=[
            ("grpc.max_receive_message_length", MAX_MESSAGE_SIZE),
            ("grpc.max_send_message_length", MAX_MESSAGE_SIZE),
        ],
    )
    plugin_pb2_grpc.add_PluginServicer_to_server(CSVOutput(), server)
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin.sock")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    sys.stdin.buffer.read()  # the lifeline, which ends when the daemon does
    os._exit(1)  # without waiting for the server's threads


if __name__ == "__main__":
    main()
