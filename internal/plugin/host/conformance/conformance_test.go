package conformance_test

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/host/conformance"
	"github.com/pipeline/pipeline/internal/plugin/host/faulty"
	"github.com/pipeline/pipeline/internal/plugin/host/process"
)

func TestMain(m *testing.M) {
	faulty.MainIfPlugin()
	m.Run()
}

func run(t *testing.T, args string, config map[string]any) (passed []string, err error) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	err = conformance.Run(t.Context(), conformance.Options{
		Command: process.Command{Args: append([]string{self}, strings.Fields(args)...), Dir: t.TempDir(), Env: []string{"GORACE=atexit_sleep_ms=0"}},
		Config:  config, Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
		Passed: func(rule string) { passed = append(passed, rule) },
	})
	return passed, err
}

func TestPluginsBuiltWithTheSDKConform(t *testing.T) {
	for args, config := range map[string]map[string]any{
		"input": {"count": int64(1000), "size": int64(300000)}, "filter": nil, "counter": {"count": int64(1000), "size": int64(1000)},
		"output": {"checkpoint": "1h"},
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			if passed, err := run(t, args, config); err != nil || len(passed) < 10 {
				t.Errorf("got %v after %q", err, passed)
			}
		})
	}
}

func TestEachBreachIsCaughtAndNamed(t *testing.T) {
	for args, want := range map[string]string{
		"output raw-version": "starts and completes the handshake: ",
		"nothing raw-kind":   "describes itself: a violation of the plugin protocol: its kind is KIND_UNSPECIFIED",
		"output raw-huge":    "at most 128KiB",
		"output raw-verdict": "VERDICT_UNSPECIFIED",
		"output raw-id":      "a delivery that it was never sent",
		"output raw-offset":  "not in the delivery",
		"output raw-end":     "its stream ended",
		"output raw-orphan":  "exits when its stdin ends: ",
		"filter raw-size":    "exceeds the max_reply_size",
		"filter raw-counts":  "a reply counts 1 events",
		"filter raw-garbage": "cut short",
		"counter error":      "emits before it has seen an event: it reported a temporary failure",
		"input raw-credit":   "it began a batch with a credit of",
		"input raw-size":     "exceeds the 1073741824 allowed",
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			_, err := run(t, args, nil)
			if !errors.As(err, new(*conformance.Failure)) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a failure with %q", err, want)
			}
		})
	}
}

func TestAnOutputThatCannotWriteIsNotPassed(t *testing.T) {
	if _, err := run(t, "output", map[string]any{"path": "no/such/folder"}); err == nil || !strings.Contains(err.Error(), "--config") {
		t.Errorf("got %v, want advice on the settings", err)
	}
}
