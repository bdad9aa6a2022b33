#!/usr/bin/env bash
# Runs the conformance suite on every example and on each new Python plugin, the tests of the example
# that is a module of its own and of the Python helper, and ruff and mypy.
# It needs Go and Python 3.11, and installs the rest under .cache/.
set -euo pipefail
cd "$(dirname "$0")/../.."
. plugins/proto/venv.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -o "$work/" ./cmd/pipeline ./plugins/examples/mask ./plugins/examples/tail
go -C plugins/examples/sqlite vet .
go -C plugins/examples/sqlite test .
go -C plugins/examples/sqlite build -o "$work/" .
(cd plugins/examples/python && ruff check . && ruff format --check . && mypy)
(cd plugins/python && ruff check . && ruff format --check . && mypy)
(cd plugins/python && PIPELINE_BIN=$work/pipeline python -m unittest test_helper)

examples=$PWD/plugins/examples/python
helper=$PWD/plugins/python
cd "$work"
seq 100000 >app.log
./pipeline plugin check -- ./mask
./pipeline plugin check --config 'path = "app.log"' -- ./tail
./pipeline plugin check -- ./sqlite
./pipeline plugin check --config 'path = "events.csv"' -- python "$examples/csv_output.py"
grep -q '^2026-01-02T03:04:05.678Z,a plain line' events.csv
for example in length_filter.py count_filter.py; do
	./pipeline plugin check --env "PYTHONPATH=$helper" -- python "$examples/$example"
done

for kind in input filter output; do
	./pipeline plugin new "$kind" --kind "$kind" --language python
	(
		cd "$kind"
		ln -s "$venv" .venv
		mypy --config-file "$helper/pyproject.toml" --cache-dir "$helper/.mypy_cache" main.py
		../pipeline plugin check -- .venv/bin/python main.py
		echo hello | ../pipeline run >>events.ndjson
		grep -q '"message":"hello"' events.ndjson
	)
done
