"""Runs plugins on the helper under the daemon that $PIPELINE_BIN names. check.sh sets that."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any

IMPORTS = """
import json, sys
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from pipeline_plugin import *
"""
STDIN = '{ type = "stdin", codec = "json" }'
STDOUT = '{ type = "stdout" }'


class HelperTest(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def plugin(self, source: str, config: str = "{}") -> str:
        """Write a plugin, and return the table that runs it."""
        (self.dir / "main.py").write_text(IMPORTS + textwrap.dedent(source))
        command = json.dumps([sys.executable, "main.py"])
        env = f"{{ PYTHONPATH = {json.dumps(str(Path(__file__).resolve().parent))} }}"
        return f'{{ type = "plugin", command = {command}, env = {env}, config = {config} }}'

    def run_daemon(
        self, stdin: str = "", input: str = STDIN, filter: str = "", output: str = STDOUT
    ) -> subprocess.CompletedProcess[str]:
        (self.dir / "pipelines.toml").write_text(
            '[admin]\nlisten = ""\n[[pipeline]]\nname = "test"\n'
            f"input = [{input}]\nfilter = [{filter}]\noutput = [{output}]\n"
        )
        command = [os.environ["PIPELINE_BIN"], "run"]
        return subprocess.run(
            command, cwd=self.dir, input=stdin, text=True, capture_output=True, timeout=120
        )

    def events(self, stdin: str = "", **components: str) -> list[dict[str, Any]]:
        """Return the events that the daemon prints, with fractions as they were written."""
        result = self.run_daemon(stdin, **components)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("restarting the plugin", result.stderr)
        events = [
            json.loads(line, parse_float=str, parse_int=number)
            for line in result.stdout.splitlines()
        ]
        for event in events:
            del event["@timestamp"]
        return events

    def test_a_function_changes_drops_and_adds_and_keeps_the_rest_exactly(self) -> None:
        plugin = self.plugin("""
            def change(event):
                if event.get("drop"):
                    event.drop()
                    event.insert({"from": event.metadata["input"]})
                event["ratio"] = 1 / event.get("n", 1)
            serve(change)
        """)
        long = "9" * 5000
        lines = '{"a":[1.10,1e400],"é":"😀"}\n{"drop":true}\n{"n":0}\n{"n":' + long + "}\n"
        self.assertEqual(
            self.events(lines, filter=plugin),
            [
                {"a": ["1.10", "1e400"], "é": "😀", "ratio": "1.0"},
                {"from": "stdin"},
                {"n": 0, "tags": ["_filterpanic", "_pluginfailure"]},
                {"n": long, "tags": ["_pluginfailure"]},
            ],
        )

    def test_state_sees_each_event_once_around_a_retry_and_is_emitted_whole(self) -> None:
        plugin = self.plugin("""
            class Hold(Filter):
                held, paused = [], False
                def filter(self, event):
                    if event["n"] == 5 and not self.paused:
                        self.paused = True
                        raise Retry("not just now")
                    self.held.append(event)
                    event.drop()
                def emit(self, last):
                    yield from self.held
            serve(Hold)
        """)
        events = [{"n": n} for n in range(5000)]
        lines = "".join(json.dumps(event) + "\n" for event in events)
        self.assertEqual(self.events(lines, filter=plugin), events)

    def test_an_input_gets_typed_settings_and_hears_what_is_safe(self) -> None:
        source = """
            @dataclass
            class Source(Input):
                path: Path
                waits: list[timedelta]
                count: int = 3000
                def run(self, sink):
                    for n in range(self.count):
                        sink.emit([{"n": n, "padding": "x" * 1000}])
                    sink.emit([str(self.waits[0])], lambda: self.path.write_text("safe"))
            serve(Source)
        """
        events = self.events(input=self.plugin(source, '{ path = "saved", waits = ["1m30s"] }'))
        self.assertEqual([event["n"] for event in events[:-1]], list(range(3000)))
        self.assertEqual(events[-1], {"message": "0:01:30"})
        self.assertEqual((self.dir / "saved").read_text(), "safe")

    def test_an_output_retries_and_rejects(self) -> None:
        plugin = self.plugin("""
            class Picky(Output):
                tried = False
                def write(self, events):
                    if not self.tried:
                        self.tried = True
                        raise OSError("down")
                    with open("written", "a") as file:
                        for event in events:
                            if event["n"] == 2:
                                event.reject("it is even")
                            else:
                                print(event["n"], file=file)
            serve(Picky)
        """)
        self.events('{"n":1}\n{"n":2}\n{"n":3}\n', output=plugin)
        self.assertEqual((self.dir / "written").read_text(), "1\n3\n")
        stored = [path for path in self.dir.glob("data/dead-letters/**/*") if path.is_file()]
        self.assertIn(b"it is even", b"".join(path.read_bytes() for path in stored))

    def test_a_bad_setting_is_named(self) -> None:
        source = """
            @dataclass
            class Strict(Filter):
                limit: int
                def __post_init__(self):
                    raise Invalid("limit", "must be odd")
                def filter(self, event): ...
            serve(Strict)
        """
        for config, want in {"{}": "is required", "{ limit = 2 }": "must be odd"}.items():
            result = self.run_daemon(filter=self.plugin(source, config))
            self.assertIn(f"config.limit: {want}", result.stderr)


def number(text: str) -> int | str:
    """Parse an integer, unless it has more digits than Python allows."""
    return int(text) if len(text) < 100 else text
