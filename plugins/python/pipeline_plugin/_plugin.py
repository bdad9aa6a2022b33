"""What the three kinds of plugin share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import ClassVar


@dataclass(frozen=True)
class Env:
    """The names of the daemon, the pipeline and this component, and the component's folder."""

    node: str
    pipeline: str
    name: str
    dir: Path
    """It is in the data directory, and is not made beforehand."""


@dataclass(frozen=True)
class Metric:
    """One sample, shown as pipeline_plugin_custom_NAME. A name ending in _total is a counter."""

    name: str
    value: float
    help: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)


class Invalid(Exception):
    """A fault in a setting, raised by __post_init__. The daemon adds the file and the line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Retry(Exception):
    """The plugin cannot work just now and wants the same events again, after a backoff.

    An output may say how long its destination wants to be left alone.
    """

    def __init__(self, message: str, after: timedelta = timedelta()) -> None:
        super().__init__(message)
        self.after = after


class Plugin:
    """The fields of a subclass that is a dataclass are the plugin's settings.

    They may be str, bool, int, float, Path, timedelta, or a list or a dict of those. One without a
    default is required, and field(metadata={"help": ...}) describes it. `pipeline check` makes an
    instance too, so leave files and connections to `open`.
    """

    defaults: ClassVar[Mapping[str, str]] = {}
    """Defaults for the keys that every component of the kind takes, such as "batch.linger"."""
    fixed: ClassVar[Sequence[str]] = ()
    """Those of the same keys that a config may not change."""

    def open(self, env: Env) -> None:
        """Start work. An exception stops the daemon, so raise none for a server that is down."""

    def close(self) -> None:
        """Release what `open` took."""

    def measure(self) -> Iterable[Metric]:
        """Return the plugin's own metrics. It is called every few seconds, in another thread."""
        return ()


def explain(error: BaseException) -> str:
    """Return an error's message, short and valid enough for the protocol, and never empty."""
    text = str(error) or type(error).__name__
    return text.encode(errors="replace")[:1024].decode(errors="ignore")
