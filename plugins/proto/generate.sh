#!/usr/bin/env bash
# Rebuilds the committed Go and Python code from plugin.proto, with pinned tools.
set -euo pipefail
cd "$(dirname "$0")/../.."
. plugins/proto/venv.sh

export GOBIN=$PWD/.cache/bin
go install google.golang.org/protobuf/cmd/protoc-gen-go # the version in go.mod
go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

# A protobuf file's name must be unique in a program, so it is compiled under its package's path.
go=internal/plugin/wire/pb
PATH=$GOBIN:$PATH python -m grpc_tools.protoc -Ipipeline/plugin/v1=plugins/proto \
	--go_out="$go" --go_opt="module=$(go list -m)/$go" \
	--go-grpc_out="$go" --go-grpc_opt="module=$(go list -m)/$go" \
	plugins/proto/plugin.proto

helper=plugins/python
python -m grpc_tools.protoc -Ipipeline_plugin=plugins/proto \
	--python_out="$helper" --pyi_out="$helper" plugins/proto/plugin.proto

python=plugins/examples/python
python -m grpc_tools.protoc -Iplugins/proto \
	--python_out="$python" --pyi_out="$python" --grpc_python_out="$python" \
	plugins/proto/plugin.proto
