"""Sends with real clients: senders.py CLIENT ADDRESS COUNT. The nth message is "é n"."""

import logging
import sys

client, address, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
host, port = address.rsplit(":", 1)
messages = [f"é {i}" for i in range(count)]


def opentelemetry(exporter):
    from opentelemetry import trace
    from opentelemetry._logs import SeverityNumber
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.resources import Resource

    provider = LoggerProvider(Resource({"service.name": "shop"}))
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
    logger = provider.get_logger("checkout", "1.2")
    span = trace.NonRecordingSpan(trace.SpanContext(0xAB, 0xCD, False, trace.TraceFlags(1)))
    for message in messages:
        logger.emit(
            timestamp=1700000000123456789,
            context=trace.set_span_in_context(span),
            severity_number=SeverityNumber.WARN,
            severity_text="WARN",
            body=message,
            attributes={"n": 7, "share": 2.0, "raw": b"\xde\xad", "list": [True], "map": {"k": "v"}},
        )
    provider.shutdown()


def otlp_http():
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter

    opentelemetry(OTLPLogExporter(f"http://{address}/v1/logs"))


def otlp_grpc():
    from opentelemetry.exporter.otlp.proto.grpc._log_exporter import OTLPLogExporter

    opentelemetry(OTLPLogExporter(f"http://{address}"))


def elasticsearch():
    from elasticsearch import Elasticsearch, helpers

    es = Elasticsearch(f"http://{address}", api_key=("id", "key"), http_compress=True)
    assert es.ping() and es.info()["version"]["number"]
    assert es.license.get()["license"]["status"] == "active"
    assert es.indices.put_index_template(name="logs", index_patterns=["logs"])["acknowledged"]
    actions = [{"_index": "logs", "message": message} for message in messages]
    actions.insert(1, {"_op_type": "delete", "_index": "logs", "_id": "gone"})
    taken, failed = helpers.bulk(es, actions, raise_on_error=False)
    assert taken == count and [item["delete"]["_id"] for item in failed] == ["gone"], failed


def fluent_logger():
    from fluent.sender import EventTime, FluentSender

    with FluentSender("app", host, int(port), timeout=60, nanosecond_precision=True) as sender:
        for message in messages:
            assert sender.emit_with_time("web", EventTime(1700000000.5), {"message": message, "n": [1, None]})


def gelf(handler):
    logger = logging.getLogger("shop")
    logger.addHandler(handler)
    for message in messages:
        logger.warning(message)
    handler.close()


def gelf_udp():
    from pygelf import GelfUdpHandler

    gelf(GelfUdpHandler(host, int(port), chunk_size=50, _team="pay"))


def gelf_tcp():
    from pygelf import GelfTcpHandler

    gelf(GelfTcpHandler(host, int(port), _team="pay"))


globals()[client]()
