#!/usr/bin/env bash
# Runs the conformance suite on every example, the tests of the one that is a module of its own, and
# ruff and mypy on the Python. It needs Go and Python 3.11, and installs the rest under .cache/.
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

python=$PWD/plugins/examples/python/csv_output.py
cd "$work"
seq 100000 >app.log
./pipeline plugin check -- ./mask
./pipeline plugin check --config 'path = "app.log"' -- ./tail
./pipeline plugin check -- ./sqlite
./pipeline plugin check --config 'path = "events.csv"' -- python "$python"
grep -q '^2026-01-02T03:04:05.678Z,a plain line' events.csv
