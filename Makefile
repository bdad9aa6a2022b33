.PHONY: build run test test-race test-full test-integration lint api fuzz bench soak generate reference dist clean

# Every target compiles as a release does, so that all share one set of compiled packages.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

build:
	go build -o bin/pipeline ./cmd/pipeline

run: build
	bin/pipeline run

# Property tests repeat with this seed. RAPID_SEED=0 draws a new one.
export RAPID_SEED ?= 1

# By default a process with the race detector sleeps for a second as it exits.
export GORACE ?= atexit_sleep_ms=0

# The poison tag overwrites freed memory, so that a use after free shows as altered events.
# `make lint` includes vet, so the tests leave out their own run of it.
test:
	CGO_ENABLED=1 go test -vet=off -race -tags poison -timeout 15m ./...

# The end-to-end tests again, with the daemon itself built for the race detector and with poison.
# Its memory and CPU time are not the real ones, so only `make test` judges those.
test-race:
	PIPELINE_TEST_RACE=1 go test -count=1 -timeout 15m ./e2e

# The end-to-end tests, at the sizes that the docs quote.
test-full:
	PIPELINE_TEST_FULL=1 go test -count=1 -timeout 1h -v ./e2e

# Against real servers and clients; CONTRIBUTING.md says what they need.
test-integration:
	go test -count=1 -tags integration -timeout 15m ./e2e/integration/...

# The linter's cache records absolute paths. If checkouts share it, the linter looks for nolint
# comments in another checkout's files, and fails once that checkout is gone.
lint:
	GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/lint golangci-lint run

# Fails on a change that breaks programs written against the last release.
api:
	.ci/api/check

FUZZTIME ?= 1m
fuzz:
	@set -e; grep -rE --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | sed 's/:func / /' | \
	while read -r file target; do \
		echo "$$target"; go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")"; \
	done

generate: reference
	plugins/proto/generate.sh

reference:
	go run ./cmd/pipeline schema --markdown > docs/reference.md.new && mv docs/reference.md.new docs/reference.md

# Archives and Debian packages, in dist/.
dist:
	packaging/dist.sh

clean:
	rm -rf bin dist .cache

# For example: make bench BENCH='-only relay -runs 1'
BENCH ?= -chart docs/performance.svg
bench:
	go run ./bench $(BENCH)

# For example: make soak SOAK='-time 30m -limit 256 -seed 7'
soak:
	go test -count=1 -tags soak -timeout 0 -v ./e2e/soak -args $(SOAK)
