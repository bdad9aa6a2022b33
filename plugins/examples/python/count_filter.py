"""A filter plugin with a setting and state: it emits how many events have passed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from pipeline_plugin import Event, Filter, serve


@dataclass
class Count(Filter):
    """Emits how many events have passed since it last did."""

    every: timedelta = field(default=timedelta(seconds=1), metadata={"help": "How often."})
    seen: int = field(default=0, init=False)

    def filter(self, event: Event) -> None:
        self.seen += 1

    def interval(self) -> timedelta:
        return self.every

    def emit(self, last: bool) -> Iterator[dict[str, int]]:
        yield {"count": self.seen}
        self.seen = 0


serve(Count)
