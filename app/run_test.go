package app_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/app/builtin"
	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/logging/logtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// embedded is one call of app.Run, with a TCP relay to a destination of its own.
type embedded struct {
	t      *testing.T
	file   string
	listen string
	admin  string
	oracle *harness.Oracle
	sink   *harness.Sink
	log    *logtest.Log
	reload chan struct{}
	stop   func() error
}

func embed(t *testing.T, queue string) *embedded {
	e := &embedded{t: t, file: filepath.Join(t.TempDir(), "pipelines.toml"), listen: harness.Address(t), admin: harness.Address(t),
		oracle: harness.NewOracle(), log: logtest.New(t), reload: make(chan struct{})}
	e.sink = harness.NewSink(t, e.oracle.Observe)
	e.configure(queue, e.sink.Address)

	ctx, cancel := context.WithCancel(t.Context())
	ready := make(chan struct{})
	result := make(chan error, 1)
	go func() {
		result <- app.Run(ctx, builtin.All(), app.Options{
			ConfigFile: e.file, Log: slog.New(slog.NewTextHandler(e.log, nil)), Ready: func() { close(ready) }, Reload: e.reload,
		})
	}()
	select {
	case <-ready:
	case err := <-result:
		t.Fatalf("it did not start: %v", err)
	}
	e.stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	t.Cleanup(func() { _ = e.stop() })
	return e
}

func (e *embedded) configure(queue, destination string) {
	config := fmt.Sprintf(`
admin.listen = %q
[[pipeline]]
name = "relay"
queue = %q
input = { type = "tcp", listen = %q }
filter = { type = "mutate", set = { seen = true } }
output = { type = "tcp", address = %q }
`, e.admin, queue, e.listen, destination)
	if err := os.WriteFile(e.file, []byte(config), 0o600); err != nil {
		e.t.Fatal(err)
	}
}

func (e *embedded) relay(stream int) {
	e.t.Helper()
	if err := e.oracle.Send(harness.Dial(e.t, e.listen), stream, 2000, 100); err != nil {
		e.t.Fatal(err)
	}
	e.oracle.ExactlyOnce(e.t)
}

func TestTwoConfigsRunSideBySideAndStopOneAtATime(t *testing.T) {
	first := embed(t, "memory")
	second := embed(t, "wal")
	first.relay(0)
	second.relay(0)

	if err := first.stop(); err != nil {
		t.Fatal(err)
	}
	second.relay(1)
	if err := second.stop(); err != nil {
		t.Fatal(err)
	}
}

func TestAValueOnTheChannelReloadsTheFile(t *testing.T) {
	e := embed(t, "memory")
	e.relay(0)
	e.sink.Close()
	e.configure("memory", harness.NewSink(t, e.oracle.Observe).Address)
	e.reload <- struct{}{}
	e.log.Await("msg=reloaded")
	e.relay(1)
}

func TestRunChangesNothingForTheWholeProcess(t *testing.T) {
	settings := func() string {
		status, _ := os.ReadFile("/proc/self/status")
		kernel := regexp.MustCompile(`(?m)^THP_enabled:.*`).FindAll(status, -1)
		return fmt.Sprintf("%s, heap limit %d, logger %p", kernel, debug.SetMemoryLimit(math.MinInt64), slog.Default())
	}
	before := settings()
	embed(t, "wal").relay(0)
	if during := settings(); during != before {
		t.Errorf("got %s, want %s", during, before)
	}
}

func TestRunSaysWhyItCannotStart(t *testing.T) {
	running := embed(t, "memory")
	for want, options := range map[string]app.Options{
		"set ConfigFile or Config": {},
		"not both":                 {ConfigFile: running.file, Config: "node = 'a'"},
		`unknown type "tpc"`:       {Config: `pipeline = { name = "p", input.type = "tpc", output.type = "stdout" }`},
		"address already in use":   {ConfigFile: running.file},
	} {
		err := app.Run(t.Context(), builtin.All(), options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
