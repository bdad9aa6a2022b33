"""The handshake, and the calls that every kind of plugin serves."""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc

from . import _filter, _input, _output, _settings
from . import plugin_pb2 as pb
from ._events import Event
from ._filter import Filter
from ._input import Input
from ._output import Output
from ._plugin import Env, Invalid, Plugin, explain

MAX_MESSAGE_SIZE = 128 << 10
KINDS = {Input: pb.KIND_INPUT, Filter: pb.KIND_FILTER, Output: pb.KIND_OUTPUT}


def serve(plugin: type[Input] | type[Filter] | type[Output] | Callable[[Event], None]) -> NoReturn:
    """Run the program as a plugin. A function is taken for the `filter` of a stateless Filter."""
    if os.environ.get("PIPELINE_PLUGIN") != "events":
        sys.exit('This is a plugin for the pipeline daemon: name it under type = "plugin".')
    handler = logging.StreamHandler()
    handler.setFormatter(JSONFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    service = Service(plugin if isinstance(plugin, type) else filter_class(plugin))
    server = grpc.server(
        ThreadPoolExecutor(max_workers=4),
        handlers=[service.handlers()],
        options=[
            ("grpc.max_receive_message_length", MAX_MESSAGE_SIZE),
            ("grpc.max_send_message_length", MAX_MESSAGE_SIZE),
        ],
    )
    socket = Path(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin.sock")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    sys.stdout = sys.stderr  # both go to the daemon's log, and this one is not buffered
    sys.stdin.buffer.read()  # the lifeline, which ends when the daemon does
    os._exit(1)  # without waiting for the server's threads


def filter_class(function: Callable[[Event], None]) -> type[Filter]:
    members = {"filter": staticmethod(function), "__doc__": function.__doc__}
    return type(getattr(function, "__name__", "filter"), (Filter,), members)


class JSONFormatter(logging.Formatter):
    """Writes log records so that the daemon keeps their level, and a traceback is one entry."""

    def format(self, record: logging.LogRecord) -> str:
        level = "ERROR" if record.levelno > logging.ERROR else record.levelname
        entry = {"level": level, "msg": record.getMessage()}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)[-4000:]
        return json.dumps(entry)


class Service:
    """Serves one plugin. Its methods are named as the calls in plugin.proto are."""

    plugin: Any

    def __init__(self, plugin_class: type[Plugin]) -> None:
        self.plugin_class = plugin_class
        self.is_open = False
        if inspect.isabstract(plugin_class) or not issubclass(plugin_class, tuple(KINDS)):
            raise TypeError(
                f"{plugin_class.__name__} must be a Filter with `filter`, "
                "an Input with `run`, or an Output with `write`"
            )
        self.description = pb.DescribeResponse(
            kind=next(kind for base, kind in KINDS.items() if issubclass(plugin_class, base)),
            name=plugin_class.__name__.lower(),
            summary=(plugin_class.__doc__ or "").strip().partition("\n")[0],
            settings=_settings.describe(plugin_class),
            defaults=plugin_class.defaults,
            fixed=plugin_class.fixed,
        )

    def handlers(self) -> grpc.GenericRpcHandler:
        service = pb.DESCRIPTOR.services_by_name["Plugin"]
        handlers = {}
        for method in service.methods:
            if hasattr(self, method.name):
                handler: Any = grpc.unary_unary_rpc_method_handler
                if method.client_streaming:
                    handler = grpc.stream_stream_rpc_method_handler
                handlers[method.name] = handler(
                    getattr(self, method.name),
                    getattr(pb, method.input_type.name).FromString,
                    getattr(pb, method.output_type.name).SerializeToString,
                )
        return grpc.method_handlers_generic_handler(service.full_name, handlers)

    def Describe(self, request: pb.DescribeRequest, context: object) -> pb.DescribeResponse:
        return self.description

    def Configure(self, request: pb.ConfigureRequest, context: object) -> pb.ConfigureResponse:
        try:
            arguments = _settings.arguments(self.plugin_class, request.config)
            self.plugin = self.plugin_class(**arguments)
        except Exception as error:
            key = error.key if isinstance(error, Invalid) else ""
            return pb.ConfigureResponse(problems=[pb.Problem(key=key, message=explain(error))])
        return pb.ConfigureResponse()

    def Open(self, request: pb.OpenRequest, context: grpc.ServicerContext) -> pb.OpenResponse:
        is_filter = isinstance(self.plugin, Filter)
        if is_filter and "stages" not in request.capabilities:
            problem = "the daemon is too old for a filter on this helper: upgrade the daemon"
            context.abort(grpc.StatusCode.UNKNOWN, problem)
        try:
            self.plugin.open(Env(request.node, request.pipeline, request.name, Path(request.dir)))
        except Exception as error:
            context.abort(grpc.StatusCode.UNKNOWN, explain(error))
        self.is_open = True
        return pb.OpenResponse(stage=_filter.stage_of(self.plugin) if is_filter else None)

    def Input(
        self, requests: Iterator[pb.InputRequest], context: object
    ) -> Iterator[pb.InputResponse]:
        return _input.stream(self.plugin, requests)

    def Filter(
        self, requests: Iterator[pb.FilterRequest], context: object
    ) -> Iterator[pb.FilterResponse]:
        return _filter.stream(self.plugin, requests)

    def Output(
        self, requests: Iterator[pb.OutputRequest], context: object
    ) -> Iterator[pb.OutputResponse]:
        return _output.stream(self.plugin, requests)

    def Measure(self, request: pb.MeasureRequest, context: object) -> pb.MeasureResponse:
        samples = self.plugin.measure() if self.is_open else ()
        return pb.MeasureResponse(metrics=[pb.Metric(**vars(sample)) for sample in samples])

    def Close(self, request: pb.CloseRequest, context: object) -> pb.CloseResponse:
        if self.is_open:
            self.is_open = False
            self.plugin.close()
        return pb.CloseResponse()
