"""Write a plugin for the pipeline daemon. The shortest is a filter that is one function:

    def add_length(event: Event) -> None:
        event["length"] = len(event.get("message", ""))

    serve(add_length)

For settings, state or another kind, give `serve` a subclass of Filter, Input or Output. What goes
through the `logging` module or is printed appears in the daemon's log.
"""

from ._events import Event
from ._filter import Filter
from ._input import Input, Sink
from ._output import Output, Permanent
from ._plugin import Env, Invalid, Metric, Retry
from ._server import serve

__all__ = [
    "Env",
    "Event",
    "Filter",
    "Input",
    "Invalid",
    "Metric",
    "Output",
    "Permanent",
    "Retry",
    "Sink",
    "serve",
]
