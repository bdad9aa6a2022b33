"""A filter plugin that drops empty messages, and adds the length of the others."""

from pipeline_plugin import Event, serve


def length(event: Event) -> None:
    event["length"] = len(str(event.get("message", "")))
    if event["length"] == 0:
        event.drop()


serve(length)
